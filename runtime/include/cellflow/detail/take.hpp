// Gets an object out of a Value without copying it, where that is possible.
#pragma once

#include <cellflow/value.hpp>
#include <typeinfo>
#include <utility>

namespace cellflow::detail {

// Each of these says that an object can be neither moved nor copied.
[[noreturn]] void throw_not_copyable(const std::type_info& type);
[[noreturn]] void throw_not_takeable(const std::type_info& type);

// Tells whether `value` is the last reference to an object, which may then be changed.
inline bool is_sole_owner(const Value& value) noexcept {
  return ValueAccess::boxed(value) && ValueAccess::box(value)->owns_object() && ValueAccess::box(value)->unique();
}

// The object must be one that is_sole_owner() is true of, or a part of one.
template <class T>
T&& moved_out(const T& object) noexcept {
  return std::move(const_cast<T&>(object));  // NOLINT(cppcoreguidelines-pro-type-const-cast): it is not itself const
}

template <class T, void Refuse(const std::type_info&) = throw_not_copyable>
T moved_or_copied(const T& object, bool may_move) {
  if (may_move) return moved_out(object);
  if constexpr (copyable<T>()) {
    return object;
  } else {
    Refuse(typeid(T));
    __builtin_unreachable();
  }
}

// Returns the T in `value`. The T is moved out if `value` is the last reference to it, and copied otherwise.
template <class T, void Refuse(const std::type_info&) = throw_not_copyable>
T take(Value&& value) {
  if constexpr (Inline<T>) {
    return read<T>(value);
  } else if constexpr (std::same_as<T, Value>) {
    return std::move(value);
  } else {
    return moved_or_copied<T, Refuse>(read<T>(value), is_sole_owner(value));
  }
}

}  // namespace cellflow::detail
