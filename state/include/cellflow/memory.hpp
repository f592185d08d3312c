// A Memory is an immutable set of typed fields in named layers. A MemoryManager says how it may change.
#pragma once

#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace cellflow {

namespace detail {

struct MemoryAccess;
struct MemoryData;
struct MemoryLayout;

// Checks that a value is a T, and returns it as plain data.
template <class T>
Value normalise(const Value& value) {
  if constexpr (std::same_as<T, std::string>) {
    if (value.kind() == Value::Kind::string) return value;
  }
  return Value::of(value.as<T>()).plain();
}

struct FieldType {
  const std::type_info* info;
  Value (*normalise)(const Value&);
  Value (*normalise_item)(const Value&);  // null unless the field is a vector
};

template <class T>
inline constexpr FieldType field_type{&typeid(T), normalise<T>, nullptr};
template <class T>
inline constexpr FieldType field_type<std::vector<T>>{&typeid(std::vector<T>), normalise<std::vector<T>>, normalise<T>};

}  // namespace detail

// A field's name, "layer.field", with its type.
template <class T>
class Field {
 public:
  explicit Field(std::string name) noexcept : name_(std::move(name)) {}

  const std::string& name() const noexcept { return name_; }

 private:
  std::string name_;
};

enum class LayerAccess : std::uint8_t { read_write, append_only, read_only };

// Declares the layers and fields of a Memory, and holds no logic. A new schema has the five standard layers: core
// (read-only), semantic, episodic (append-only), workflow and working. An invalid declaration throws MemoryError.
class MemorySchema {
 public:
  MemorySchema();

  void add_layer(std::string name, LayerAccess access = LayerAccess::read_write);

  // `name` has the form "layer.field". A field in an append-only layer must be a vector.
  template <class T>
  Field<T> add(std::string name, const std::type_identity_t<T>& default_value = {}) {
    static_assert(detail::Encodable<T> && detail::Decodable<T>, "cellflow: a field's type needs a Codec");
    add_field(name, detail::field_type<T>, Value::of(default_value));
    return Field<T>(std::move(name));
  }

 private:
  friend class MemoryManager;

  void add_field(const std::string& name, const detail::FieldType& type, const Value& default_value);

  std::shared_ptr<const detail::MemoryLayout> layout_;
};

// One version of the memory, with every field populated. A copy is cheap, and versions share what did not change.
// An unknown field or a wrong type throws MemoryError.
//
// Threads: any number may read it at once.
class Memory {
 public:
  // Memory has no move operations, so that it can never be left empty.
  Memory(const Memory&) = default;
  Memory& operator=(const Memory&) = default;

  template <class T>
  T get(const Field<T>& field) const {
    return at(field.name()).template as<T>();
  }

  // Returns the field as plain data, borrowed from this Memory.
  const Value& at(std::string_view field) const;

  // with() and with_item() return a changed copy, which a handler can return. Such a draft is not stored until its
  // layers and rules have been checked.
  template <class T>
  [[nodiscard]] Memory with(const Field<T>& field, std::type_identity_t<T> value) const {
    return with(field.name(), Value::of(std::move(value)));
  }
  template <class T>
  [[nodiscard]] Memory with_item(const Field<std::vector<T>>& field, std::type_identity_t<T> item) const {
    return with_item(field.name(), Value::of(std::move(item)));
  }
  [[nodiscard]] Memory with(std::string_view field, const Value& value) const;
  [[nodiscard]] Memory with_item(std::string_view field, const Value& item) const;  // appends `item`

  // Returns {"layer": {"field": value, ...}, ...}.
  Value to_value() const;

 private:
  friend struct detail::MemoryAccess;

  explicit Memory(std::shared_ptr<const detail::MemoryData> data) noexcept : data_(std::move(data)) {}

  std::shared_ptr<const detail::MemoryData> data_;
};

struct FieldChange {
  std::string field;
  Value before;
  Value after;

  bool operator==(const FieldChange&) const = default;
};

// Returns the fields that differ, in the schema's order.
std::vector<FieldChange> difference(const Memory& before, const Memory& after);

// This Codec lets a Memory be traced. It has no decode(), because only a MemoryManager can turn data into a Memory.
template <>
struct Codec<Memory> {
  static Value encode(const Memory& memory) { return memory.to_value(); }
};

}  // namespace cellflow
