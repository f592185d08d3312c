#pragma once

#include <cellflow/schema.hpp>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace cellflow::detail {

// What a Schema holds, with the layout that only plans and States need.
struct SchemaData {
  // The variables that share a frame. Scope 0 is `main`; a plan adds one for each loop.
  struct Scope {
    std::uint32_t depth = 0;
    std::uint32_t slots = 0;
    bool repeated = false;  // a retry can run its contexts again, so its frames are never kept
  };

  struct Hop {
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
    std::optional<Hop> pull{};
    std::optional<Hop> push{};

    std::string full_name() const { return node + '.' + name; }
  };

  static const std::shared_ptr<SchemaData>& of(const Schema& schema) noexcept { return schema.data_; }
  static Schema view(std::shared_ptr<const SchemaData> data) noexcept {
    return Schema(std::const_pointer_cast<SchemaData>(std::move(data)));  // a Schema copies shared data to edit it
  }

  // Takes the scope's next slot. Throws Error if the variable exists.
  std::size_t add(std::string node, std::string variable, std::optional<Value> default_value, std::uint32_t scope);

  std::optional<std::size_t> find(std::string_view node, std::string_view variable) const noexcept;

  // Both throw Error for an unknown variable.
  std::size_t index_of(std::string_view node, std::string_view variable) const;
  const Variable& at(std::size_t index) const;

  std::string name;
  std::vector<Scope> scopes{Scope()};
  std::vector<Variable> variables;
  std::unordered_multimap<std::size_t, std::size_t> by_hash;  // so that a lookup builds no key
};

}  // namespace cellflow::detail
