// CEL's functions, and those that cellflow adds.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace cellflow::detail::cel {

// What is known of a value before any data is. It serves only to warn of an uncertain division.
enum class Shape : std::uint8_t { unknown, integer, real, integers, other };

// A method's target is its first argument.
class Arguments {
 public:
  Arguments(std::string_view function, std::span<const Value* const> values) noexcept
      : function_(function), values_(values) {}

  std::string_view function() const noexcept { return function_; }
  std::size_t size() const noexcept { return values_.size(); }
  const Value& operator[](std::size_t index) const noexcept { return *values_[index]; }

  // Each throws Error for another type.
  std::int64_t integer(std::size_t index) const;
  double number(std::size_t index) const;
  std::string_view text(std::size_t index) const;
  const List& list(std::size_t index) const;

 private:
  std::string_view function_;
  std::span<const Value* const> values_;
};

struct Builtin {
  enum class Style : std::uint8_t { function, method, both };

  static constexpr std::size_t most_arguments = 8;

  std::string_view name;
  Style style;
  std::size_t fewest;
  std::size_t most;
  Value (*call)(const Arguments& arguments);
  Shape result = Shape::other;  // `unknown` means a number like its first argument, or like that list's items
};

std::span<const Builtin> string_functions() noexcept;
std::span<const Builtin> list_functions() noexcept;
std::span<const Builtin> number_functions() noexcept;

std::size_t count_characters(std::string_view text) noexcept;
std::string reversed(std::string_view text);

}  // namespace cellflow::detail::cel
