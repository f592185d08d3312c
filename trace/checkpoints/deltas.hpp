// How a field's change is stored: `[false, value]`, or `[true, items]` for a list that only grew.
#pragma once

#include "state/memory/memory_data.hpp"

namespace cellflow::detail {

// The fields of `after` that `before` lacks or holds otherwise, each with its delta.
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

// Applies deltas in order, in time linear in what they hold.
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
