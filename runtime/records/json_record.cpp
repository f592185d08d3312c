#include "runtime/records/json_record.hpp"

#include <algorithm>
#include <bitset>
#include <cellflow/error.hpp>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <unordered_set>

#include "runtime/expression/operators.hpp"
#include "runtime/graph/tile_data.hpp"
#include "runtime/records/byte_words.hpp"
#include "runtime/records/json_document.hpp"

namespace cellflow::detail {
namespace {

using JsonElement = simdjson::dom::element;
using JsonObject = simdjson::dom::object;
using JsonType = simdjson::dom::element_type;
using Keys = std::span<const std::string>;

// simdjson pads the buffer that holds a document's strings, so a short string can be read as if it were longer.
constexpr std::size_t padded_string_size = 16;
static_assert(padded_string_size <= simdjson::SIMDJSON_PADDING && padded_string_size <= TileMemory::slack);

// Stands for a size in a set of sizes. Larger sizes share the bits of smaller ones.
std::uint64_t size_bit(std::size_t size) noexcept { return std::uint64_t{1} << (size % 64); }

// The next document overwrites the strings of this one, so they are copied.
Datum copied_string(std::string_view text, TileMemory& memory) {
  char* const copy = memory.bytes(text.size());
  if (text.size() <= padded_string_size) {
    std::memcpy(copy, text.data(), padded_string_size);
  } else {
    std::memcpy(copy, text.data(), text.size());
  }
  return Datum::of_text({copy, text.size()});
}

// Finds a key that an object has twice. A key is compared with the earlier ones only if its hash has been seen.
class RepeatCheck {
 public:
  explicit RepeatCheck(JsonObject object) noexcept : object_(object), is_large_(object.size() > most_hashed_keys) {}

  // Must be called for each of the object's keys in turn.
  bool is_repeated(std::string_view key) {
    if (is_large_) [[unlikely]] {
      if (!all_keys_) all_keys_.emplace();
      return !all_keys_->insert(key).second;
    }
    const std::size_t hash = hash_of(key);
    if (hashes_[hash]) [[unlikely]]
      return has_come_before(key);
    hashes_[hash] = true;
    return false;
  }

 private:
  static constexpr std::size_t most_hashed_keys = 200;
  static constexpr unsigned hash_bits = 10;

  static std::size_t hash_of(std::string_view key) noexcept {
    constexpr std::uint64_t odd_number = 0x9E37'79B9'7F4A'7C15U;
    ByteWord mixed = word_at(key.data());
    if (key.size() < sizeof(ByteWord)) {
      mixed &= (ByteWord{1} << (8 * key.size())) - 1;
    } else {
      mixed = (mixed * odd_number) + word_at(key.data() + key.size() - sizeof(ByteWord)) + key.size();
    }
    return ((mixed ^ (mixed >> 32U)) * odd_number) >> (64 - hash_bits);
  }

  bool has_come_before(std::string_view key) const noexcept {
    for (auto entry = object_.begin(); entry.key().data() != key.data(); ++entry) {
      if (is_same_text(entry.key(), key)) return true;
    }
    return false;
  }

  JsonObject object_;
  bool is_large_;
  std::bitset<std::size_t{1} << hash_bits> hashes_;
  std::optional<std::unordered_set<std::string_view>> all_keys_;
};

bool is_container(JsonElement json) noexcept { return json.is_object() || json.is_array(); }

bool has_repeated_key(JsonElement json) {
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

// The three functions that make Datums give unknown if there is a repeated key at any depth.
Datum container_datum(JsonElement json, Keys wanted, TileMemory& memory);

// If there are `wanted` keys, an object keeps only those.
[[gnu::always_inline]] inline Datum to_datum(JsonElement json, Keys wanted, TileMemory& memory) {
  switch (json.type()) {
    case JsonType::INT64: return Datum::of_int(json.get_int64().value_unsafe());
    case JsonType::DOUBLE: return Datum::of_real(json.get_double().value_unsafe());
    case JsonType::STRING: return copied_string(json.get_string().value_unsafe(), memory);
    case JsonType::BOOL: return Datum::of_bool(json.get_bool().value_unsafe());
    case JsonType::NULL_VALUE: return {};
    case JsonType::UINT64: return kept_datum(json.get_uint64().value_unsafe(), memory);
    default: return container_datum(json, wanted, memory);
  }
}

Datum object_datum(JsonObject object, Keys wanted, TileMemory& memory) {
  const std::span<Datum> parts = memory.datums(2 * (wanted.empty() ? object.size() : wanted.size()));
  std::size_t size = 0;
  RepeatCheck keys(object);
  for (const auto [key, value] : object) {
    if (keys.is_repeated(key)) return Datum::unknown();
    const auto is_this_key = [given = key](const std::string& name) { return is_same_text(name, given); };
    if (!wanted.empty() && std::ranges::none_of(wanted, is_this_key)) {
      if (is_container(value) && has_repeated_key(value)) return Datum::unknown();
      continue;
    }
    parts[2 * size] = copied_string(key, memory);
    parts[(2 * size) + 1] = to_datum(value, {}, memory);
    if (parts[(2 * size) + 1].is_mark()) return Datum::unknown();
    ++size;
  }
  return Datum::pointing_at(Datum::Kind::map, parts.data(), size);
}

Datum container_datum(JsonElement json, Keys wanted, TileMemory& memory) {
  if (json.is_object()) return object_datum(json.get_object().value_unsafe(), wanted, memory);
  const simdjson::dom::array array = json.get_array().value_unsafe();
  const std::span<Datum> items = memory.datums(array.size());
  Datum* next = items.data();
  for (const JsonElement item : array) {
    *next = to_datum(item, {}, memory);
    if (next->is_mark()) return Datum::unknown();
    ++next;
  }
  return Datum::pointing_at(Datum::Kind::list, items.data(), items.size());
}

// If the workflow never reads an input and its type is right, there is no need to build the value.
bool needs_no_value(const InputField& field, JsonElement json) noexcept {
  using Type = InputField::Type;
  return !field.used && (field.type == Type::any || (field.type == Type::list && json.is_array()) ||
                         (field.type == Type::map && json.is_object()));
}

// Whether the key is ASCII and has no spaces, so that folding does not change its size.
bool keeps_its_size(std::string_view key) noexcept {
  return !any_byte(key, [](ByteWord word) { return bytes_below(word, '!') | (word & high_bits); });
}

}  // namespace

// The entry of one object that each field is read from. A key that is spelled as declared is preferred to one that
// differs in case or spaces.
class JsonRecordReader::Matches {
 public:
  struct Match {
    JsonElement value;
    std::uint32_t count;  // how many keys match
    bool is_exact;
    std::string_view second_key;
  };

  // The result stays valid until this thread calls the function again.
  static std::span<const Match> find(const JsonRecordReader& reader, JsonObject object) {
    static thread_local Matches own;
    Matches& matches = own;
    const std::vector<InputField>& fields = reader.layout_.fields;
    matches.all_.resize(fields.size());
    for (Match& match : matches.all_) match.count = 0;
    for (const auto [key, value] : object) matches.add_exact(reader, key, value);
    std::uint64_t missing_sizes = 0;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (matches.all_[i].count == 0) missing_sizes |= size_bit(reader.folded_sizes_[i]);
    }
    if (missing_sizes == 0) return matches.all_;
    for (const auto [key, value] : object) {
      if ((missing_sizes & size_bit(key.size())) != 0 || !keeps_its_size(key)) matches.add_folded(reader, key, value);
    }
    return matches.all_;
  }

 private:
  // With no more fields than this, comparing a key with each of them is quicker than hashing it.
  static constexpr std::size_t most_compared_fields = 16;

  void add(std::size_t field, std::string_view key, JsonElement value, bool is_exact) noexcept {
    Match& match = all_[field];
    if (match.count != 0 && match.is_exact != is_exact) return;
    if (match.count == 1) match.second_key = key;
    match.value = value;
    match.is_exact = is_exact;
    ++match.count;
  }

  void add_exact(const JsonRecordReader& reader, std::string_view key, JsonElement value) {
    const std::vector<InputField>& fields = reader.layout_.fields;
    if (fields.size() <= most_compared_fields) {
      for (std::size_t i = 0; i < all_.size(); ++i) {
        if (is_same_text(fields[i].column, key)) add(i, key, value, true);
      }
    } else if (const auto found = reader.by_key_.find(key); found != reader.by_key_.end()) {
      for (const std::size_t field : found->second) add(field, key, value, true);
    }
  }

  void add_folded(const JsonRecordReader& reader, std::string_view key, JsonElement value) {
    const std::vector<InputField>& fields = reader.layout_.fields;
    if (fields.size() <= most_compared_fields) {
      for (std::size_t i = 0; i < all_.size(); ++i) {
        const bool is_settled = all_[i].count != 0 && all_[i].is_exact;
        if (!is_settled && is_same_name(fields[i].column, key)) add(i, key, value, false);
      }
    } else if (const auto found = reader.by_folded_key_.find(folded_name(key)); found != reader.by_folded_key_.end()) {
      for (const std::size_t field : found->second) add(field, key, value, false);
    }
  }

  std::vector<Match> all_;
};

JsonRecordReader::JsonRecordReader(const RecordLayout& layout) : layout_(layout) {
  for (std::size_t i = 0; i < layout.fields.size(); ++i) {
    const std::u32string folded = folded_name(layout.fields[i].column);
    by_key_[layout.fields[i].column].push_back(i);
    by_folded_key_[folded].push_back(i);
    folded_sizes_.push_back(folded.size());
  }
}

void JsonRecordReader::read(std::string_view text, Value* values) const {
  const JsonElement document = parse_document(text);
  if (!document.is_object()) throw Error("a record must be a JSON object, not " + cel::describe(to_value(document)));
  const JsonObject object = document.get_object().value_unsafe();
  const std::span<const Matches::Match> matches = Matches::find(*this, object);
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const InputField& field = layout_.fields[i];
    if (matches[i].count > 1) refuse_repeated_key(matches[i].second_key);
    if (matches[i].count == 0) {
      values[i] = field.from_data(nullptr);
    } else if (!needs_no_value(field, matches[i].value)) {
      const Value value = to_value(matches[i].value);
      values[i] = field.from_data(&value);
    }
  }
  if (layout_.whole_record || !layout_.record_keys.empty())
    values[matches.size()] = to_map(object, [&](std::string_view key) { return layout_.keeps(key); });
}

bool JsonRecordReader::read(std::string_view text, RowCells values, TileMemory& memory) const {
  JsonElement document;
  if (try_to_parse(text, document) != simdjson::SUCCESS || !document.is_object()) return false;
  const JsonObject object = document.get_object().value_unsafe();
  const std::span<const Matches::Match> matches = Matches::find(*this, object);
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const InputField& field = layout_.fields[i];
    if (matches[i].count > 1) return false;
    Datum value;
    if (matches[i].count == 0) {
      value = field.from_data(nullptr, memory);
    } else if (!needs_no_value(field, matches[i].value)) {
      value = to_datum(matches[i].value, field.used_keys, memory);
      if (!field.has_its_type(value)) value = field.from_data(&value, memory);
    }
    if (value.is_mark()) return false;
    values[i] = value;
  }
  Datum& record = values[matches.size()];
  record = Datum();
  if (layout_.whole_record || !layout_.record_keys.empty())
    record = object_datum(object, layout_.whole_record ? Keys() : Keys(layout_.record_keys), memory);
  return !record.is_mark();
}

}  // namespace cellflow::detail
