// The parts of a workflow file that make calls to the outside. spec.hpp has the rest.
#pragma once

#include <array>
#include <cellflow/rate_limit.hpp>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/calls/http_request.hpp"
#include "runtime/calls/output_parse.hpp"
#include "runtime/workflow/spec_parts.hpp"

namespace cellflow::detail {

struct SecretSpec {
  Name name;
  std::string variable;          // of the environment
  bool seems_forgotten = false;  // whether the file has an http node, and yet no expression names the secret
};

struct RateLimitSpec {
  Name name;
  RateLimitOptions rates;
};

// One "name: text" entry of a YAML map.
struct NamedTemplate {
  Name name;
  Template text;
};

// The settings that every kind of call can have. Only some kinds have keys for `batch` and `concurrency`.
struct CallOptionsSpec {
  static constexpr std::array keys{NodeKey{"cache", NodeKey::Trait::version, false},
                                   NodeKey{"rate_limit", NodeKey::Trait::none}, NodeKey{"usage", NodeKey::Trait::none}};

  struct Cache {
    std::string version{};
    std::optional<std::chrono::nanoseconds> ttl{};
  };

  struct Batch {
    std::size_t size = 1;
    std::chrono::nanoseconds wait = std::chrono::milliseconds(100);
  };

  std::optional<Cache> cache;
  std::optional<Batch> batch;
  std::optional<RateLimitSpec> rate_limit;
  Assignments usage;
  std::size_t concurrency = 0;  // the most requests at once; 0 means the number of threads

  // The name and the folder of the node's own file.
  std::string workflow;
  std::string folder;
};

// Calls a C++ function that is registered in Functions.
struct CallSpec {
  static constexpr std::array keys{NodeKey{"call", NodeKey::Trait::text}, NodeKey{"with"},
                                   NodeKey{"batch", NodeKey::Trait::none}};

  CallOptionsSpec options;
  Name function;
  Assignments with;
};

// The parts that exec, worker and python nodes share.
struct CommandSpec {
  Name program;                     // the first word as the file spells it, for messages
  std::vector<Template> arguments;  // every word, the program included
  std::vector<NamedTemplate> environment;
};

// Starts a program each time that the node runs.
struct ExecSpec {
  static constexpr std::array keys{NodeKey{"exec", NodeKey::Trait::text}, NodeKey{"stdin", NodeKey::Trait::text},
                                   NodeKey{"parse"}, NodeKey{"concurrency", NodeKey::Trait::none},
                                   NodeKey{"env", NodeKey::Trait::text, false}};

  CallOptionsSpec options;
  CommandSpec command;
  std::variant<std::monostate, Expression, Template> input;  // the program's standard input
  OutputParse parse = OutputParse::text;
};

// Sends a request to a long-lived process.
struct WorkerSpec {
  static constexpr std::array keys{
      NodeKey{"worker", NodeKey::Trait::text},      NodeKey{"with"},
      NodeKey{"concurrency", NodeKey::Trait::none}, NodeKey{"startup_timeout", NodeKey::Trait::none},
      NodeKey{"env", NodeKey::Trait::text, false},  NodeKey{"ids", NodeKey::Trait::none},
      NodeKey{"batch", NodeKey::Trait::none}};

  CallOptionsSpec options;
  CommandSpec command;
  Assignments with;
  std::chrono::nanoseconds startup_timeout{0};
  bool has_ids = false;
};

// Calls a Python function, in long-lived processes.
struct PythonSpec {
  static constexpr std::array keys{NodeKey{"python", NodeKey::Trait::text},
                                   NodeKey{"with"},
                                   NodeKey{"interpreter", NodeKey::Trait::none},
                                   NodeKey{"concurrency", NodeKey::Trait::none},
                                   NodeKey{"startup_timeout", NodeKey::Trait::none},
                                   NodeKey{"env", NodeKey::Trait::text},
                                   NodeKey{"batch", NodeKey::Trait::none}};

  CallOptionsSpec options;
  CommandSpec command;  // its one word is the interpreter
  std::string target;   // "file.py:function", as the file spells it
  std::string path;     // absolute
  std::string function;
  Assignments with;
  std::chrono::nanoseconds startup_timeout{0};
};

// Makes an HTTP request.
struct HttpSpec {
  static constexpr std::array keys{NodeKey{"http", NodeKey::Trait::text},
                                   NodeKey{"method", NodeKey::Trait::text},
                                   NodeKey{"query"},
                                   NodeKey{"headers", NodeKey::Trait::text},
                                   NodeKey{"json"},
                                   NodeKey{"body", NodeKey::Trait::text},
                                   NodeKey{"parse"},
                                   NodeKey{"accept", NodeKey::Trait::text},
                                   NodeKey{"hosts", NodeKey::Trait::text},
                                   NodeKey{"yield"},
                                   NodeKey{"with"},
                                   NodeKey{"concurrency", NodeKey::Trait::none},
                                   NodeKey{"batch", NodeKey::Trait::none}};

  // The expressions that make up the request, which are all but those of `with`, `yield` and `usage`.
  std::vector<const Expression*> request_expressions() const;

  CallOptionsSpec options;
  Where where;  // of the URL
  Template url;
  Assignments query;
  std::vector<NamedTemplate> headers;
  std::variant<std::monostate, Expression, Assignments> json;
  std::variant<std::monostate, Expression, Template> body;
  std::optional<Expression> yield;
  Assignments with;       // only with `batch`
  HttpSettings settings;  // without its limiter
  bool takes_any_host = false;
  std::string spelling;  // the request and the yield as the file has them, without layout and comments
};

}  // namespace cellflow::detail
