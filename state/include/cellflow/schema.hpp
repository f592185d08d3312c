#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace cellflow {

namespace detail {
struct SchemaData;
}

// The variables of a State. Each has an index, perhaps a default, and perhaps a pull ref or a push ref.
//
//   Schema schema("chat");
//   auto query = schema.add("chat", "query");
//   auto prompt = schema.add("chat.answer", "prompt", "(none)");
//   schema.pull(prompt, query, [](const Value& v) { return "Q: " + v.as<std::string>(); });
//
// A copy is cheap and independent: changing a Schema does not change the States that were made from it.
class Schema {
 public:
  // Any thread that reads or writes the State may call a Transform. An empty Transform leaves the value unchanged.
  using Transform = std::function<Value(const Value&)>;

  explicit Schema(std::string name);

  // Returns the variable's index, counted from 0. Throws Error if it already exists.
  std::size_t add(std::string node, std::string variable, std::optional<Value> default_value = std::nullopt);

  // A keyed read of an unwritten `target` takes the value of `source`, transforms it, and keeps the result.
  void pull(std::size_t target, std::size_t source, Transform transform = {});

  // A keyed write of `source` also writes `target`, transformed.
  void push(std::size_t source, std::size_t target, Transform transform = {});

  const std::string& name() const noexcept;
  std::size_t size() const noexcept;
  std::optional<std::size_t> find(std::string_view node, std::string_view variable) const noexcept;
  const std::string& node(std::size_t index) const;
  const std::string& variable(std::size_t index) const;

 private:
  friend struct detail::SchemaData;

  explicit Schema(std::shared_ptr<detail::SchemaData> data) noexcept : data_(std::move(data)) {}
  detail::SchemaData& edit();

  std::shared_ptr<detail::SchemaData> data_;
};

}  // namespace cellflow
