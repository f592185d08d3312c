#pragma once

#include <atomic>
#include <cellflow/schema.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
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
    // Whether a recursion runs the scope's contexts, whose paths then have no fixed length.
    bool recursive = false;
    // Whether the scope holds the inputs of a node. A run never writes these, since they pull from their sources.
    bool holds_inputs = false;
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
    bool taken = false;  // whether a run hands the value on, so that it must not be read here

    std::string full_name() const { return node + '.' + name; }
  };

  // Makes the whole schema of a plan when it is first needed. Most programs never ask, and need not wait for it.
  //
  // Threads: any number. It is lock-free, so two threads may both do the work.
  class Completer {
   public:
    explicit Completer(std::function<void(SchemaData&)> add_the_rest) noexcept
        : add_the_rest_(std::move(add_the_rest)) {}
    Completer(const Completer&) = delete;
    Completer& operator=(const Completer&) = delete;
    ~Completer();

    const SchemaData& whole(const SchemaData& part);

   private:
    std::function<void(SchemaData&)> add_the_rest_;
    std::atomic<const SchemaData*> whole_{nullptr};
  };

  const SchemaData& whole() const { return completer ? completer->whole(*this) : *this; }

  static const std::shared_ptr<SchemaData>& of(const Schema& schema) noexcept { return schema.data_; }
  static Schema view(const std::shared_ptr<const SchemaData>& data) {
    // The cast is safe, because a Schema copies shared data before it edits the data.
    return Schema(std::const_pointer_cast<SchemaData>(std::shared_ptr<const SchemaData>(data, &data->whole())));
  }

  // Adds a variable in the scope's next slot and returns its index. Throws Error if the variable exists.
  std::size_t add(std::string node, std::string variable, std::optional<Value> default_value, std::uint32_t scope);

  // Adds a variable that has its slot already. The schema must have none of that name.
  std::size_t insert(Variable variable);

  std::optional<std::size_t> find(std::string_view node, std::string_view variable) const noexcept;

  // index_of() and at() throw Error for an unknown variable.
  std::size_t index_of(std::string_view node, std::string_view variable) const;
  const Variable& at(std::size_t index) const;

  std::string name;
  std::vector<Scope> scopes{Scope()};
  std::vector<Variable> variables;
  // Maps the hash of a node and a name to the variable's index, so that a lookup need not build a key string.
  std::unordered_multimap<std::size_t, std::size_t> by_hash;
  std::shared_ptr<Completer> completer;  // null if the schema is whole
};

}  // namespace cellflow::detail
