#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

namespace cellflow::detail {

// Whether two plain values are identical bit for bit, with map entries in the same order. The comparison is quick where
// the values share storage.
bool same_data(const Value& first, const Value& second) noexcept;

// Whether both are lists, and `longer` starts with `shorter`.
bool extends(const Value& shorter, const Value& longer) noexcept;

// The plain data of one field, in one version of a memory. Appending to a list takes constant time, since the versions
// share their items. The whole list is put together only when somebody reads it.
//
// Threads: any number.
class FieldValue {
 public:
  explicit FieldValue(Value whole = {}) noexcept : start_(std::move(whole)) {}

  const Value& get() const { return grown_ ? whole_list() : start_; }

  // The value must be a list.
  FieldValue with_item(Value item) const;

  bool is_same_as(const FieldValue& other) const;

  // Returns the items that this list has after those of `earlier`, or nothing unless it starts with that list.
  std::optional<List> appended_since(const FieldValue& earlier) const;

  bool is_list() const noexcept { return start_.kind() == Value::Kind::list; }
  bool is_empty_list() const noexcept { return is_list() && list_size() == 0; }

 private:
  struct Item;
  struct Grown;

  std::size_t list_size() const noexcept;
  std::size_t appended_count() const noexcept;
  const Item* last_item() const noexcept;
  const Value& whole_list() const;

  Value start_;
  std::shared_ptr<const Grown> grown_;  // what was appended to start_, or null
};

}  // namespace cellflow::detail
