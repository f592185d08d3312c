// Reads the parts that every section of a workflow file is made of. Every function throws WorkflowError for a
// mistake, and uses `what` to name the part in the message.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/workflow/file_keys.hpp"
#include "runtime/workflow/spec.hpp"
#include "runtime/workflow/yaml_tree.hpp"

namespace cellflow::detail {

// A YAML map that may have only certain keys.
class Section {
 public:
  // `what` is a phrase such as "a workflow".
  Section(const Yaml& yaml, const std::string& what, const std::vector<std::string>& keys);

  // Both return the value of a key. If the key is absent, operator[] returns null and need() throws.
  Yaml::Pointer operator[](std::string_view key) const;
  Yaml::Pointer need(std::string_view key) const;

 private:
  const Yaml& yaml_;
  std::string what_;
};

// Return a map's entries and a list's items. A null pointer, or an empty YAML value, has none.
const std::vector<Yaml::Entry>& entries_of(const Yaml::Pointer& yaml, const std::string& what);
const std::vector<Yaml::Pointer>& items_of(const Yaml::Pointer& yaml, const std::string& what);

const std::string& text_of(const Yaml& yaml, const std::string& what);
Name name_of(const Yaml& yaml, const std::string& what);
std::uint64_t count_of(const Yaml& yaml, const std::string& what, std::uint64_t least, std::uint64_t most);
std::chrono::nanoseconds duration_of(const Yaml& yaml, const std::string& what);

// `message` is the error for a value that is not a bool.
bool flag_of(const Yaml& yaml, const std::string& message);

// Returns the position of the text among `choices`.
std::size_t choice_of(const Yaml& yaml, const std::string& what, const std::vector<std::string>& choices);

Expression expression_of(const Yaml::Pointer& yaml);
std::optional<Expression> optional_expression(const Yaml::Pointer& yaml);
Expression name_expression(const std::string& name, const Where& where);  // one that the file does not spell
Template template_of(const Yaml::Pointer& yaml);

// With `variables`, the keys must be names that an expression can use.
Assignments assignments_of(const Yaml::Pointer& yaml, const std::string& what, bool variables);

// Spells a YAML value without its layout, its comments, or the "nodes" of a branch's arms, for WorkflowSpec::traits.
// With `expressions`, scalars are read as expressions, so that spacing and comments inside them are left out too.
std::string canonical_yaml(const Yaml& yaml, bool expressions);

}  // namespace cellflow::detail
