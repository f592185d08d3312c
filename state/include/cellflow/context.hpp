#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellflow {

// Says which iteration a value belongs to: `main`, or a path of iterations such as `[2].[1]`, outermost first. A
// program that writes a State itself may also give a context any name, such as `iter_0`.
class Context {
 public:
  Context() noexcept = default;  // the context `main`
  Context(std::initializer_list<std::uint64_t> path) : path_(path) {}
  explicit Context(std::vector<std::uint64_t> path) noexcept : path_(std::move(path)) {}

  // Reads "main", "[2].[1]" or a name. Throws Error if the text is empty, or starts with "[" and is not a path.
  Context(std::string_view text);
  Context(const std::string& text) : Context(std::string_view(text)) {}
  Context(const char* text) : Context(std::string_view(text)) {}

  bool is_main() const noexcept { return path_.empty() && name_.empty(); }
  const std::string& name() const noexcept { return name_; }  // empty for `main` and for a path
  std::span<const std::uint64_t> path() const noexcept { return path_; }
  std::string to_string() const;

  // Iterations compare by number: `[2]` is before `[2].[0]`, which is before `[10]`. Names come last.
  friend auto operator<=>(const Context&, const Context&) = default;

 private:
  std::string name_;
  std::vector<std::uint64_t> path_;
};

std::ostream& operator<<(std::ostream& out, const Context& context);

}  // namespace cellflow
