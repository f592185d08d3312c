#include "runtime/text/characters.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace cellflow::detail::cel {
namespace {

constexpr std::size_t index_step = 64;
constexpr std::size_t longest_unindexed = 512;

struct StringIndex {
  Value string;  // keeps the string's address from being used again
  std::size_t characters = 0;
  std::vector<std::size_t> offsets;  // of every index_step'th character; empty until they are needed
};

StringIndex& index_for(const Value& string) {
  struct Recent {
    std::array<StringIndex, 4> indices;
    std::size_t oldest = 0;
  };
  static thread_local Recent recent;
  for (StringIndex& index : recent.indices) {
    if (ValueAccess::box(index.string) == ValueAccess::box(string)) return index;
  }
  StringIndex& index = recent.indices.at(recent.oldest);
  recent.oldest = (recent.oldest + 1) % recent.indices.size();
  index = {.string = string, .characters = count_characters(string.as_string()), .offsets = {}};
  return index;
}

std::optional<std::size_t> skip_characters(std::string_view text, std::size_t at, std::size_t count) noexcept {
  for (; count > 0 && at < text.size(); --count) at = next_character(text, at);
  return count == 0 ? std::optional(at) : std::nullopt;
}

}  // namespace

std::size_t count_characters(std::string_view text) noexcept {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_a_character));
}

std::size_t size_of_string(const Value& string) {
  const std::string_view text = string.as_string();
  return text.size() <= longest_unindexed ? count_characters(text) : index_for(string).characters;
}

std::optional<std::size_t> offset_of_character(const Value& string, std::size_t position) {
  const std::string_view text = string.as_string();
  if (position > text.size()) return std::nullopt;
  if (position <= longest_unindexed) return skip_characters(text, 0, position);
  StringIndex& index = index_for(string);
  if (index.characters == text.size()) return position;
  while (index.offsets.size() <= position / index_step) {
    const std::optional<std::size_t> next =
        index.offsets.empty() ? 0 : skip_characters(text, index.offsets.back(), index_step);
    if (!next) return std::nullopt;
    index.offsets.push_back(*next);
  }
  return skip_characters(text, index.offsets[position / index_step], position % index_step);
}

}  // namespace cellflow::detail::cel
