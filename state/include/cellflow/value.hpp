// Value, List and Map. The classes, with their contracts, are in detail/value_class.hpp.
#pragma once

#include <cellflow/detail/standard_codecs.hpp>
#include <cellflow/detail/storage.hpp>
#include <cellflow/detail/value_class.hpp>

namespace cellflow {

template <class T>
Value Value::of(T&& object) {
  using Plain = std::decay_t<T>;
  if constexpr (std::same_as<Plain, std::nullptr_t> || std::same_as<Plain, std::nullopt_t>) {
    return {};
  } else if constexpr (std::same_as<detail::Stored<T>, std::string>) {
    return Value(std::forward<T>(object));
  } else {
    return detail::wrap<Plain>(std::forward<T>(object));
  }
}

template <class T>
Value Value::share(std::shared_ptr<T> object) {
  using Plain = std::remove_const_t<T>;
  if (!object) throw TypeError("cannot share a null pointer to " + detail::type_name(typeid(T)));
  if constexpr (detail::Inline<Plain> || std::same_as<Plain, Value>) {
    return of(*object);
  } else {
    const Plain* address = object.get();
    auto* box = new detail::AliasBox<std::shared_ptr<const void>>(std::move(object));
    box->point_at(&detail::type_of<Plain>, address);
    return detail::ValueAccess::adopt(detail::box_tag<Plain>, box);
  }
}

template <class T>
const T* Value::get_if() const noexcept {
  static_assert(!detail::Inline<T>, "cellflow: numbers and bools are not objects; read them with as<T>()");
  return boxed() && *box()->type()->info == typeid(T) ? static_cast<const T*>(box()->object()) : nullptr;
}

template <class T>
T Value::as() const {
  if constexpr (std::same_as<T, Value>) {
    return *this;
  } else {
    if constexpr (!detail::Inline<T> && detail::copyable<T>()) {
      if (const T* object = get_if<T>()) return *object;
    }
    return detail::convert<T>(*this);
  }
}

}  // namespace cellflow
