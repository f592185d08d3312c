// CEL's functions, and those that cellflow adds.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace cellflow::detail::cel {

// What the compiler knows about a value's type before there is any data. `integers` is a list of ints, and `table`
// is a map that takes ints as keys too. The other shapes are used only to warn about a division whose operands could be
// either ints or doubles, and to refuse an == that is never true.
enum class Shape : std::uint8_t { unknown, integer, real, integers, time, optional, table, other };

// The evaluated arguments of one function call. In a method call such as `x.f(y)`, `x` is argument 0.
class Arguments {
 public:
  Arguments(std::string_view function, std::span<const Value* const> values) noexcept
      : function_(function), values_(values) {}

  std::string_view function() const noexcept { return function_; }
  std::size_t size() const noexcept { return values_.size(); }
  const Value& operator[](std::size_t index) const noexcept { return *values_[index]; }

  // These accessors throw Error if the argument has a different type.
  std::int64_t integer(std::size_t index) const;
  double number(std::size_t index) const;
  std::string_view text(std::size_t index) const;
  const List& list(std::size_t index) const;

 private:
  std::string_view function_;
  std::span<const Value* const> values_;
};

// One function that expressions can call.
struct Builtin {
  // Whether a call is written `f(x)`, `x.f()` or either way.
  enum class Style : std::uint8_t { function, method, both };

  // A function that allows more arguments than this must also take them as one list, and is then given that.
  static constexpr std::size_t argument_limit = 8;

  // Returns the name as errors give it.
  std::string shown_name() const { return std::string(name.substr(name.starts_with('@') ? 1 : 0)) + "()"; }

  std::string_view name;
  Style style;
  std::size_t min_arguments;  // both limits count the `x` of `x.f()`
  std::size_t max_arguments;
  Value (*call)(const Arguments& arguments);

  // `unknown` means that the result is a number of the same type as the first argument, or as that argument's items if
  // it is a list.
  Shape result = Shape::other;

  // Is given each argument that is a constant, and throws Error for one that no call could succeed with.
  void (*check_constant)(std::size_t index, const Value& argument) = nullptr;
};

std::span<const Builtin> string_functions() noexcept;
std::span<const Builtin> list_functions() noexcept;
std::span<const Builtin> number_functions() noexcept;
std::span<const Builtin> optional_functions() noexcept;
std::span<const Builtin> regex_functions() noexcept;
std::span<const Builtin> time_functions() noexcept;

// Returns null if there is no such function.
const Builtin* find_function(std::string_view name);

// Returns the string under which a table has that key. Null becomes the empty string, which no table has.
Value table_key(const Value& key);

// The method format() of a string.
Value format_text(const Arguments& args);

// Reverses the UTF-8 characters, not the bytes.
std::string reversed(std::string_view text);

}  // namespace cellflow::detail::cel
