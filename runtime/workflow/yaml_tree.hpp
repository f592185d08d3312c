// A workflow file as YAML, with nothing yet guessed about what its scalars mean.
#pragma once

#include <cellflow/value.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/workflow/source_file.hpp"

namespace cellflow::detail {

struct Yaml {
  using Pointer = std::shared_ptr<const Yaml>;

  enum class Kind : std::uint8_t { nothing, null, scalar, list, map };
  enum class Style : std::uint8_t { plain, single_quoted, double_quoted, block };

  struct Entry {
    Pointer key;  // a scalar
    Pointer value;
  };

  // The place in the file of a byte of `text`.
  Where where_in_text(std::size_t offset) const;

  // Typed as YAML 1.2 does. Throws WorkflowError.
  Value to_value() const;

  Kind kind = Kind::nothing;
  Style style = Style::plain;
  Where where{};
  std::string text{};
  std::vector<Pointer> items{};
  std::vector<Entry> entries{};  // no two have the same key
  std::size_t weight = 1;        // what it counts for with every alias spelled out
  std::size_t depth = 1;
};

inline constexpr const char* backslash_cure =
    "inside double quotes, YAML takes a backslash for its own; write each one twice, or use a | block";

// For a scalar in quotes that may have been meant as a string.
std::string quotes_cure(const Yaml& scalar);

// Throws WorkflowError, with the cure for the ways in which YAML misreads an expression.
Yaml::Pointer parse_yaml(const std::shared_ptr<const SourceFile>& file);

}  // namespace cellflow::detail
