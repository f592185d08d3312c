// A workflow file as a tree of YAML values. Scalars are kept as text, and no type is guessed for them.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/workflow/source_file.hpp"

namespace cellflow::detail {

// One YAML value, with its location. An alias shares the value that it stands for.
struct Yaml {
  using Pointer = std::shared_ptr<const Yaml>;

  // `nothing` is a value that was left out, and `null` is one that was spelled.
  enum class Kind : std::uint8_t { nothing, null, scalar, list, map };
  enum class Style : std::uint8_t { plain, single_quoted, double_quoted, block };

  struct Entry {
    Pointer key;  // a scalar
    Pointer value;
  };

  // Returns the location in the file of the byte at `offset` in `text`.
  Where where_in_text(std::size_t offset) const;

  // Converts the tree to a Value, and gives scalars their types as YAML 1.2 does. Throws WorkflowError.
  Value to_value() const;

  Kind kind = Kind::nothing;
  Style style = Style::plain;
  Where where{};
  std::string text{};
  std::string null_spelling{};  // the text of a null is always "null", and this is how the file has it
  std::vector<Pointer> items{};
  std::vector<Entry> entries{};  // no two have the same key
  std::size_t weight = 1;        // its approximate size with every alias expanded
  std::size_t depth = 1;
};

inline constexpr const char* backslash_cure =
    "inside double quotes, YAML takes a backslash for its own; write each one twice, or use a | block";

// Returns advice for a quoted scalar that may have been meant as a string, or "" if the scalar has quotes inside it.
std::string quotes_cure(const Yaml& scalar);

// Throws WorkflowError. Where YAML has misread an expression, the message says how to write the expression instead.
Yaml::Pointer parse_yaml(const std::shared_ptr<const SourceFile>& file);

}  // namespace cellflow::detail
