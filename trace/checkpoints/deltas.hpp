// A delta is the stored form of a change to a memory field. It is `[false, value]` for a new value, or `[true, items]`
// for a list that only had items appended.
#pragma once

#include <cellflow/value.hpp>
#include <iterator>
#include <utility>

#include "state/memory/memory_data.hpp"

namespace cellflow::detail {

// Returns a delta for each field of `after` that is missing or different in `before`.
inline Map deltas_between(const Map& before, const Map& after) {
  Map deltas;
  for (const auto& [name, value] : after) {
    const Value* old = before.find(name);
    if (old != nullptr && same_data(*old, value)) continue;
    if (old != nullptr && extends(*old, value) && !old->as_list().empty()) {
      deltas.set(name, List{true, List(value.as_list().begin() + std::ssize(old->as_list()), value.as_list().end())});
    } else {
      deltas.set(name, List{false, value});
    }
  }
  return deltas;
}

inline bool is_append(const Value& delta) { return delta.at(0).as<bool>(); }

// Rebuilds a field's value by applying deltas in order. The time taken is linear in the total size of the deltas.
class FieldReplay {
 public:
  explicit FieldReplay(Value start = {}) noexcept : whole_(std::move(start)) {}

  void apply(const Value& delta) {
    if (is_append(delta)) {
      appended_.insert(appended_.end(), delta.at(1).as_list().begin(), delta.at(1).as_list().end());
    } else {
      *this = FieldReplay(delta.at(1));
    }
  }

  Value value() const {
    if (appended_.empty()) return whole_;
    List items = whole_.as_list();
    items.insert(items.end(), appended_.begin(), appended_.end());
    return items;
  }

 private:
  Value whole_;
  List appended_;
};

}  // namespace cellflow::detail
