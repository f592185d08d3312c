#pragma once

#include <cellflow/context.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cellflow {

enum class SpanStatus : std::uint8_t { ok, failed, cancelled };

std::string_view to_string(SpanStatus status) noexcept;

// What a node spent on a model.
struct Usage {
  std::string model{};
  std::optional<std::int64_t> prompt_tokens{};
  std::optional<std::int64_t> completion_tokens{};
  std::optional<double> cost{};

  bool operator==(const Usage&) const = default;
};

// One execution of one node in one context: a row of the `spans` view.
struct Span {
  std::string node{};    // the dotted path from the workflow's name
  std::string parent{};  // the path of the enclosing loop, branch or graph
  Context context{};
  std::uint64_t id = 0;         // unique in its run
  std::uint64_t parent_id = 0;  // 0 at the top of the graph
  std::uint32_t attempt = 1;
  std::uint32_t thread = 0;
  std::int64_t start_ns = 0;  // Unix time
  std::int64_t duration_ns = 0;
  SpanStatus status = SpanStatus::ok;
  std::string error{};
  Usage usage{};
  std::string inputs{};  // `inputs`, `outputs` and `metadata` are each JSON or empty
  std::string outputs{};
  std::string metadata{};
  bool superseded = false;  // whether it failed and another attempt or the fallback followed
};

// Describes work that the caller did itself, for State::record().
struct Execution {
  std::string node{};
  std::string parent{};  // empty means the schema's name
  Context context{};
  std::int64_t start_ns = 0;  // Unix time; 0 means that the work has just ended
  std::int64_t duration_ns = 0;
  std::string error{};  // a non-empty error makes the span `failed`
  Usage usage{};
  Map inputs{};
  Map outputs{};
  Map metadata{};
};

}  // namespace cellflow
