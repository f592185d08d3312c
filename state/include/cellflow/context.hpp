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

// Says which iteration a value belongs to: `main`, or a path of iterations such as `[2].[1]`, outermost first.
class Context {
 public:
  Context() noexcept = default;  // the context `main`
  Context(std::initializer_list<std::uint64_t> path) : path_(path) {}
  explicit Context(std::vector<std::uint64_t> path) noexcept : path_(std::move(path)) {}

  // Reads "main" or "[2].[1]". Throws Error for anything else.
  Context(std::string_view text);
  Context(const std::string& text) : Context(std::string_view(text)) {}
  Context(const char* text) : Context(std::string_view(text)) {}

  bool is_main() const noexcept { return path_.empty(); }
  std::span<const std::uint64_t> path() const noexcept { return path_; }
  std::string to_string() const;

  // Iterations compare by number: `[2]` is before `[2].[0]`, which is before `[10]`.
  friend auto operator<=>(const Context&, const Context&) = default;

 private:
  std::vector<std::uint64_t> path_;
};

std::ostream& operator<<(std::ostream& out, const Context& context);

}  // namespace cellflow
