#pragma once

#include <cellflow/schema.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace cellflow::detail {

// The contents of a Schema, including the frame layout, which only plans and States need.
struct SchemaData {
  // The variables that share a frame. Scope 0 is `main`; a plan adds one for each loop.
  struct Scope {
    std::uint32_t depth = 0;
    std::uint32_t slots = 0;
    // Whether a retry can run the scope's contexts again. The frames of such a scope are never kept.
    bool repeated = false;
  };

  // A pull ref or a push ref: the index of the variable at the other end, and the transform to apply on the way.
  struct RefLink {
    std::size_t other;
    Schema::Transform transform;

    Value apply(const Value& value) const { return transform ? transform(value) : value; }
  };

  struct Variable {
    std::string node;
    std::string name;
    std::optional<Value> default_value;
    std::uint32_t scope = 0;
    std::uint32_t slot = 0;
    std::optional<RefLink> pull{};
    std::optional<RefLink> push{};

    std::string full_name() const { return node + '.' + name; }
  };

  static const std::shared_ptr<SchemaData>& of(const Schema& schema) noexcept { return schema.data_; }
  static Schema view(std::shared_ptr<const SchemaData> data) noexcept {
    // The cast is safe, because a Schema copies shared data before it edits the data.
    return Schema(std::const_pointer_cast<SchemaData>(std::move(data)));
  }

  // Adds a variable in the scope's next slot and returns its index. Throws Error if the variable exists.
  std::size_t add(std::string node, std::string variable, std::optional<Value> default_value, std::uint32_t scope);

  std::optional<std::size_t> find(std::string_view node, std::string_view variable) const noexcept;

  // index_of() and at() throw Error for an unknown variable.
  std::size_t index_of(std::string_view node, std::string_view variable) const;
  const Variable& at(std::size_t index) const;

  std::string name;
  std::vector<Scope> scopes{Scope()};
  std::vector<Variable> variables;
  // Maps the hash of a node and a name to the variable's index, so that a lookup need not build a key string.
  std::unordered_multimap<std::size_t, std::size_t> by_hash;
};

}  // namespace cellflow::detail
