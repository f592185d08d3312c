// The form of a worker's answers. docs/calls.md describes it.
#pragma once

#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cellflow::detail {

// Returns the message of an answer that is {"$error": message}.
std::optional<std::string> error_in_answer(const Value& answer);

// What one line from a worker with `ids` means for the request that the worker holds.
struct LabelledLine {
  enum class Kind : std::uint8_t {
    stray,      // it has nothing to do with the request
    answer,     // `value` is the answer
    malformed,  // it was meant as the answer, and `problem` says what is wrong with it
  };

  static LabelledLine read(std::string_view line, std::uint64_t id);

  Kind kind = Kind::stray;
  Value value{};
  std::string problem{};
};

}  // namespace cellflow::detail
