// How each C++ type is held in a Value.
#pragma once

#include <cellflow/codec.hpp>
#include <cellflow/detail/json_writer.hpp>
#include <cellflow/detail/value_class.hpp>
#include <cellflow/error.hpp>
#include <limits>
#include <optional>
#include <type_traits>

namespace cellflow {

namespace detail {

// Gives the library access to the private representation of a Value.
struct ValueAccess {
  static Tag tag(const Value& value) noexcept { return value.tag(); }
  static std::uint64_t bits(const Value& value) noexcept { return value.words_[0]; }
  static bool boxed(const Value& value) noexcept { return value.boxed(); }
  static Box* box(const Value& value) noexcept { return value.box(); }
  static Value of_bits(Tag tag, std::uint64_t bits) noexcept { return {tag, bits}; }
  static Value adopt(Tag tag, Box* box) noexcept { return {tag, std::bit_cast<std::uintptr_t>(box)}; }
};

template <class T>
concept HasEncoder = requires(const T& object) { Value(Codec<T>::encode(object)); };
template <class T>
concept HasDecoder = requires(const Value& value) { T(Codec<T>::decode(value)); };

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T>
concept Scalar = std::same_as<T, bool> || Integer<T> || std::same_as<T, double> || std::same_as<T, float> ||
                 (std::is_enum_v<T> && !HasEncoder<T>);

// An Inline type is stored in the Value's own 16 bytes, and is read by copy.
template <class T>
concept Inline = Scalar<T> || (is_optional<T> && Scalar<typename T::value_type>);

// A Value holds a Native type without the help of a Codec.
template <class T>
concept Native = Inline<T> || std::same_as<T, Value> || std::same_as<T, std::string> || std::same_as<T, List> ||
                 std::same_as<T, Map>;

template <class T>
concept Encodable = Native<T> || HasEncoder<T>;
template <class T>
concept Decodable = Native<T> || HasDecoder<T>;
template <class T>
concept Structural = Native<T> || requires { requires Codec<T>::structural; };

// std::is_copy_constructible is true for a vector of any type, so this function also checks the element type.
template <class T>
constexpr bool copyable() {
  if constexpr (requires { typename T::value_type; }) {
    if constexpr (!std::same_as<typename T::value_type, T>) {
      return std::is_copy_constructible_v<T> && copyable<typename T::value_type>();
    }
  }
  return std::is_copy_constructible_v<T>;
}

template <class T>
concept TextView = std::same_as<T, const char*> || std::same_as<T, char*> || std::same_as<T, std::string_view>;

// The type in which a result is stored. A view of text becomes a std::string, because the view would outlive the text.
template <class T>
using Stored = std::conditional_t<TextView<std::decay_t<T>>, std::string, std::decay_t<T>>;

template <class T>
using Borrowed = std::conditional_t<Inline<T>, T, const T&>;

template <class T>
inline constexpr Tag box_tag = [] {
  if (std::same_as<T, std::string>) return Tag::string;
  if (std::same_as<T, List>) return Tag::list;
  if (std::same_as<T, Map>) return Tag::map;
  return Tag::object;
}();

template <Encodable T>
Value encode(const T& object) {
  if constexpr (Native<T>) {
    return Value::of(object);
  } else {
    return Codec<T>::encode(object);
  }
}

template <Encodable T>
void print(const T& object, JsonWriter& json) {
  if constexpr (std::same_as<T, std::string>) {
    json.string(object);
  } else if constexpr (requires { Codec<T>::print(object, json); }) {
    Codec<T>::print(object, json);
  } else {
    json.value(detail::encode(object));
  }
}

template <class T>
constexpr Type describe() {
  Type type{&typeid(T), nullptr, nullptr, false};
  if constexpr (!Native<T> && HasEncoder<T>) {
    type.encode = [](const void* object) { return detail::encode(*static_cast<const T*>(object)); };
    type.print = [](const void* object, JsonWriter& json) { detail::print(*static_cast<const T*>(object), json); };
    type.structural = Structural<T>;
  }
  return type;
}

template <class T>
inline constexpr Type type_of = describe<T>();

// Makes a Value in the form that read<T>() expects. Even a short std::string is boxed, so that a node which takes
// `const std::string&` borrows a string whose address does not change.
template <class T, class From>
Value wrap(From&& from) {
  if constexpr (is_optional<T> && Inline<T>) {
    return from ? wrap<typename T::value_type>(*from) : Value();
  } else if constexpr (std::is_enum_v<T> && Inline<T>) {
    return static_cast<std::underlying_type_t<T>>(from);
  } else if constexpr (std::same_as<T, float>) {
    return static_cast<double>(from);
  } else if constexpr (Inline<T> || std::same_as<T, Value>) {
    return Value(std::forward<From>(from));
  } else {
    return ValueAccess::adopt(box_tag<T>, new OwningBox<T>(&type_of<T>, std::forward<From>(from)));
  }
}

// Reads a T without checking the type. `value` must come from wrap<T>() or conform<T>().
template <class T>
Borrowed<T> read(const Value& value) noexcept {
  if constexpr (std::same_as<T, Value>) {
    return value;
  } else if constexpr (!Inline<T>) {
    return *static_cast<const T*>(ValueAccess::box(value)->object());
  } else if constexpr (is_optional<T>) {
    return value.is_null() ? T() : T(read<typename T::value_type>(value));
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(std::bit_cast<double>(ValueAccess::bits(value)));
  } else {
    return static_cast<T>(ValueAccess::bits(value));
  }
}

// Throws TypeError: "expected int, got the string "7"".
[[noreturn]] void throw_mismatch(const std::type_info& expected, const Value& got);

// These two functions return the number in `value` as an integer Value within [lowest, highest], or as a double. They
// throw TypeError if the conversion would lose anything.
Value exact_integer(const Value& value, std::int64_t lowest, std::uint64_t highest, const std::type_info& expected);
double exact_real(const Value& value, bool single_precision, const std::type_info& expected);

// Returns the data to pass to the Codec of `expected`: `value` itself if it is plain data, or the encoding of a
// standard container.
Value decodable_form(const Value& value, const std::type_info& expected);

template <Inline T>
T convert_inline(const Value& value) {
  if constexpr (is_optional<T>) {
    return value.is_null() ? T() : T(convert_inline<typename T::value_type>(value));
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(convert_inline<std::underlying_type_t<T>>(value));
  } else if constexpr (std::same_as<T, bool>) {
    if (ValueAccess::tag(value) != Tag::boolean) throw_mismatch(typeid(bool), value);
    return read<bool>(value);
  } else if constexpr (Integer<T>) {
    if (std::same_as<T, std::int64_t> && ValueAccess::tag(value) == Tag::integer) return read<T>(value);
    return read<T>(exact_integer(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max(), typeid(T)));
  } else {
    return static_cast<T>(exact_real(value, std::same_as<T, float>, typeid(T)));
  }
}

// Builds a T from a Value that does not hold one.
template <class T>
T convert(const Value& value) {
  if constexpr (Inline<T>) {
    return convert_inline<T>(value);
  } else if constexpr (std::same_as<T, std::string>) {
    return std::string(value.as_string());
  } else if constexpr (std::same_as<T, List>) {
    return decodable_form(value, typeid(T)).as_list();
  } else if constexpr (std::same_as<T, Map>) {
    return decodable_form(value, typeid(T)).as_map();
  } else if constexpr (is_optional<T> && (HasDecoder<T> || copyable<T>())) {
    return value.is_null() ? T() : T(value.as<typename T::value_type>());
  } else if constexpr (HasDecoder<T>) {
    return Codec<T>::decode(decodable_form(value, typeid(T)));
  } else {
    throw_mismatch(typeid(T), value);
  }
}

// Checks the type of `value` and converts it to the form that read<T>() expects. A T is not copied if `value` already
// holds one.
template <class T>
Value conform(const Value& value) {
  if constexpr (std::same_as<T, Value>) {
    const bool container = value.kind() == Value::Kind::object && ValueAccess::box(value)->type()->structural;
    return container ? value.plain() : value;
  } else {
    if constexpr (!Inline<T>) {
      if (value.get_if<T>() != nullptr) return value;
      if (const auto* shared = value.get_if<std::shared_ptr<const T>>()) return Value::share(*shared);
      if (const auto* shared = value.get_if<std::shared_ptr<T>>()) return Value::share(*shared);
    }
    return wrap<T>(convert<T>(value));
  }
}

}  // namespace detail
}  // namespace cellflow
