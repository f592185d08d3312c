// Reads the parts of a workflow file that make calls to the outside. Every function throws WorkflowError.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/workflow/call_spec.hpp"
#include "runtime/workflow/spec.hpp"
#include "runtime/workflow/spec_reading.hpp"

namespace cellflow::detail {

// These two read keys at the top of a file.
std::vector<SecretSpec> read_secrets(const Yaml::Pointer& yaml);
std::vector<RateLimitSpec> read_rate_limits(const Yaml::Pointer& yaml);

// One call node while it is being read.
struct CallSource {
  WorkflowSpec& workflow;    // its name, folder and rate limits have been read
  const Section& section;    // all the node's keys
  Yaml::Pointer kind_value;  // the value of the key that names its kind
  PolicySpec& policies;
  const Assignments& with;
  std::size_t concurrency;  // 0 if the file gives none
};

void read_call(CallSpec& call, const CallSource& source);
void read_call(ExecSpec& exec, const CallSource& source);
void read_call(WorkerSpec& worker, const CallSource& source);
void read_call(PythonSpec& python, const CallSource& source);

// http_reader.cpp has this one, and uses the functions below it.
void read_call(HttpSpec& http, const CallSource& source);

// `locals` are the CallLocals that the expressions of `usage` can name.
CallOptionsSpec read_call_options(const CallSource& source, const std::vector<std::string>& locals);

// A text with ${ in it is a template, and any other is an expression.
std::variant<std::monostate, Expression, Template> read_input_text(const Yaml::Pointer& yaml);

// Reads a map of names to templates. Each name must match the regular expression `form`, which `cure` describes.
std::vector<NamedTemplate> read_named_templates(const Yaml::Pointer& yaml, const std::string& what, const char* form,
                                                const char* cure);

// Returns the items of a list, or else the one value that stands in its place.
std::vector<Yaml::Pointer> one_or_more(const Yaml::Pointer& yaml, const std::string& what);

}  // namespace cellflow::detail
