#include "runtime/records/json_tile.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string_view>
#include <unordered_set>

#include "runtime/records/record_format.hpp"
#include "runtime/text/json.hpp"
#include "runtime/text/json_document.hpp"
#include "state/encoding/byte_words.hpp"

namespace cellflow::detail {
namespace {

// Joins the records of a tile into one JSON array, and parses that.
//
// Two malformed records could join into well-formed JSON, as `{"a":[{}` and `{}]}` would. So each record is followed by
// a random number that the input cannot know. If all those numbers are found directly in the array, then each record is
// exactly one value.
class TileDocument {
 public:
  TileDocument() {
    constexpr std::int64_t least = 100'000'000'000'000;
    std::random_device random;
    guard_ = std::uniform_int_distribution<std::int64_t>(least, (10 * least) - 1)(random);
    after_record_ = "\n," + std::to_string(guard_) + ',';
  }

  // Returns false if any of the records is malformed.
  bool parse(const TileCall& call, Rows rows, simdjson::dom::array& array) {
    std::size_t size = 1;
    for (const TileRow row : rows) size += record_in_row(call, row).text.size() + after_record_.size();
    call.memory->spend(size);
    if (text_.size() < size + simdjson::SIMDJSON_PADDING) text_.resize((2 * size) + simdjson::SIMDJSON_PADDING);
    char* out = put_text_at(text_.data(), "[");
    for (const TileRow row : rows) out = put_text_at(put_text_at(out, record_in_row(call, row).text), after_record_);
    out[-1] = ']';
    // The array is one more level around each record.
    if (parser_.capacity() < size && parser_.allocate(2 * size, deepest_json + 2) != simdjson::SUCCESS) return false;
    return parser_.parse(text_.data(), size, false).get(array) == simdjson::SUCCESS &&
           has_all_guards(array, rows.size());
  }

 private:
  bool has_all_guards(simdjson::dom::array array, std::size_t records) const noexcept {
    if (array.size() != 2 * records) return false;
    for (auto item = array.begin(); item != array.end(); ++item) {
      ++item;
      if (!(*item).is_int64() || (*item).get_int64().value_unsafe() != guard_) return false;
    }
    return true;
  }

  std::int64_t guard_;
  std::string after_record_;
  std::string text_;
  simdjson::dom::parser parser_;
};

// The parser pads its strings, so a short key can be read as a whole word.
std::uint64_t hash_of_key(std::string_view key) noexcept {
  constexpr std::uint64_t odd_number = 0x9E37'79B9'7F4A'7C15U;
  const std::size_t first_size = std::min(key.size(), sizeof(ByteWord) - 1);
  const ByteWord first = word_at(key.begin()) & ((ByteWord{1} << (8 * first_size)) - 1);
  const ByteWord last = key.size() >= sizeof(ByteWord) ? word_at(key.data() + key.size() - sizeof(ByteWord)) : 0;
  return (first + std::rotl(last, 29) + key.size()) * odd_number;
}

[[gnu::noinline]] bool has_key_before(JsonObject object, std::string_view key) noexcept {
  for (auto entry = object.begin(); entry.key().data() != key.data(); ++entry) {
    if (is_same_text(entry.key(), key)) return true;
  }
  return false;
}

[[gnu::noinline]] bool has_distinct_keys(JsonObject object) {
  std::unordered_set<std::string_view> keys;
  for (const auto [key, value] : object) keys.insert(key);
  return keys.size() == object.size();
}

// Finds a key that an object has twice. A key sets one bit in each of three words, as in a Bloom filter, and is
// compared with the earlier keys only if all three were set already.
class RepeatCheck {
 public:
  explicit RepeatCheck(JsonObject object) : object_(object), is_large_(object.size() > most_filtered_keys) {
    if (is_large_) large_has_repeat_ = !has_distinct_keys(object);
  }

  // Must be called for each of the object's keys in turn.
  bool is_repeated(std::string_view key) noexcept {
    if (is_large_) return large_has_repeat_;
    const std::uint64_t hash = hash_of_key(key);
    bool may_be_known = true;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < filter_.size(); ++i) {
      const std::uint64_t bit = std::uint64_t{1} << ((hash >> (58 - (6 * i))) % 64);
      may_be_known &= (filter_[i] & bit) != 0;
      filter_[i] |= bit;
    }
    return may_be_known && has_key_before(object_, key);
  }

 private:
  static constexpr std::size_t most_filtered_keys = 100;

  JsonObject object_;
  bool is_large_;
  bool large_has_repeat_ = false;
  std::array<std::uint64_t, 3> filter_{};
};

bool is_container(JsonElement json) noexcept { return json.is_object() || json.is_array(); }

[[gnu::noinline]] bool has_repeated_key(JsonElement json) {
  if (json.is_array()) {
    const simdjson::dom::array array = json.get_array().value_unsafe();
    // NOLINTNEXTLINE(readability-use-anyofallof): simdjson's iterators do not fit the standard algorithms
    for (const JsonElement item : array) {
      if (is_container(item) && has_repeated_key(item)) return true;
    }
    return false;
  }
  const JsonObject object = json.get_object().value_unsafe();
  RepeatCheck keys(object);
  for (const auto [key, value] : object) {
    if (keys.is_repeated(key) || (is_container(value) && has_repeated_key(value))) return true;
  }
  return false;
}

bool is_among(std::string_view key, JsonKeys wanted) noexcept {
  return std::ranges::any_of(wanted, [&](const std::string& name) { return is_same_text(name, key); });
}

}  // namespace

[[gnu::flatten]] simdjson::dom::array parse_tile(TileCall& call, RowSet& rows) {
  static thread_local TileDocument document;
  const auto keep_if = [&](auto is_fit) {
    rows.select(rows, [&](std::size_t row) {
      const bool fits = is_fit(record_in_row(call, row));
      if (!fits) call.outputs[row] = Datum::unknown();
      return fits;
    });
  };
  keep_if([](const InputRecord& record) { return record.problem == nullptr; });
  simdjson::dom::array records;
  if (rows.empty() || document.parse(call, rows, records)) return records;
  JsonElement ignored;
  keep_if([&](const InputRecord& record) { return try_to_parse(record.text, ignored) == simdjson::SUCCESS; });
  if (!rows.empty() && !document.parse(call, rows, records)) throw TileOverBudget();
  return records;
}

[[gnu::flatten, gnu::noinline]] Datum object_datum(JsonObject object, JsonKeys wanted, TileMemory& memory) {
  Datum* const parts = memory.datums(2 * (wanted.empty() ? object.size() : wanted.size())).data();
  Datum* next = parts;
  RepeatCheck keys(object);
  for (const auto [key, value] : object) {
    if (keys.is_repeated(key)) return Datum::unknown();
    if (!wanted.empty() && !is_among(key, wanted)) {
      if (is_container(value) && has_repeated_key(value)) return Datum::unknown();
      continue;
    }
    const Datum item = to_datum(value, {}, memory);
    if (item.is_mark()) return item;
    next[0] = Datum::of_text(key);
    next[1] = item;
    next += 2;
  }
  return Datum::pointing_at(Datum::Kind::map, parts, static_cast<std::size_t>(next - parts) / 2);
}

[[gnu::flatten, gnu::noinline]] Datum array_datum(simdjson::dom::array array, TileMemory& memory) {
  const std::span<Datum> items = memory.datums(array.size());
  Datum* next = items.data();
  for (const JsonElement json : array) {
    const Datum item = to_datum(json, {}, memory);
    if (item.is_mark()) return item;
    *next = item;
    ++next;
  }
  return Datum::pointing_at(Datum::Kind::list, items.data(), items.size());
}

}  // namespace cellflow::detail
