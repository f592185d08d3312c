#include "runtime/records/json_record.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cstdint>
#include <span>

#include "runtime/expression/operators.hpp"
#include "runtime/graph/tile_data.hpp"
#include "runtime/records/json_tile.hpp"
#include "runtime/records/record_format.hpp"
#include "runtime/text/json_document.hpp"
#include "runtime/text/json_tokens.hpp"
#include "state/encoding/byte_words.hpp"

namespace cellflow::detail {
namespace {

// Stands for a size in a set of sizes. Larger sizes share the bits of smaller ones.
std::uint64_t size_bit(std::size_t size) noexcept { return std::uint64_t{1} << (size % 64); }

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

// simdjson refuses an integer beyond 64 bits. It may be rounded only where the workflow has asked for a double.
JsonElement parse_record(std::string_view text, const RecordLayout& layout) {
  JsonElement document;
  if (try_to_parse(text, document) == simdjson::SUCCESS) return document;
  const auto is_real = [&](std::string_view written_key) {
    JsonElement key;
    if (try_to_parse(written_key, key) != simdjson::SUCCESS) return false;
    std::size_t reals = 0;
    for (const InputField& field : layout.fields) {
      if (!is_same_name(field.column, key.get_string().value_unsafe())) continue;
      if (field.type != InputField::Type::real) return false;
      ++reals;
    }
    return reals != 0;
  };
  return parse_document(with_long_integers_as_reals(text, is_real));
}

}  // namespace

// The entry of one object that each field is read from. A key that is spelled as declared is preferred to one that
// differs in case or spaces.
class JsonRecordReader::Matches {
 public:
  struct Match {
    JsonElement value;
    std::size_t position;  // of the entry in the object
    std::uint32_t count;   // how many keys match
    bool is_exact;
    std::string_view second_key;
  };

  // The result stays valid until this thread calls the function again.
  [[gnu::flatten]] static std::span<const Match> find(const JsonRecordReader& reader, JsonObject object) {
    static thread_local Matches own;
    Matches& matches = own;
    const std::vector<InputField>& fields = reader.layout_.fields;
    matches.all_.resize(fields.size());
    for (Match& match : matches.all_) match.count = 0;
    matches.position_ = 0;
    for (const auto [key, value] : object) {
      matches.add_exact(reader, key, value);
      ++matches.position_;
    }
    std::uint64_t missing_sizes = 0;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (matches.all_[i].count == 0) missing_sizes |= size_bit(reader.folded_sizes_[i]);
    }
    if (missing_sizes == 0) return matches.all_;
    matches.position_ = 0;
    for (const auto [key, value] : object) {
      if ((missing_sizes & size_bit(key.size())) != 0 || !keeps_its_size(key)) matches.add_folded(reader, key, value);
      ++matches.position_;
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
    match.position = position_;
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
  std::size_t position_ = 0;  // of the entry that is being matched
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
  const JsonElement document = parse_record(text, layout_);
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

// Reads the records of one tile. Records mostly have the same keys in the same order, and then the matches of the one
// before still hold.
class JsonRecordReader::TileReading {
 public:
  TileReading(const JsonRecordReader& reader, TileMemory& memory) noexcept : reader_(reader), memory_(memory) {}

  // Returns false if the record must run by itself.
  bool read(JsonObject object, RowCells values) {
    const RecordLayout& layout = reader_.layout_;
    if (!has_known_keys(object) && !learn_keys(object)) return false;
    for (std::size_t i = 0; i < positions_.size(); ++i) {
      const Datum value = value_of_field(layout.fields[i], positions_[i]);
      if (value.is_mark()) return false;
      values[i] = value;
    }
    Datum& record = values[positions_.size()];
    record = Datum();
    if (layout.whole_record || !layout.record_keys.empty())
      record = object_datum(object, layout.whole_record ? JsonKeys() : JsonKeys(layout.record_keys), memory_);
    return !record.is_mark();
  }

 private:
  static constexpr std::size_t missing = SIZE_MAX;

  struct Entry {
    std::string_view key;
    JsonElement value;
  };

  // It also takes the object's values into entries_.
  bool has_known_keys(JsonObject object) noexcept {
    if (!knows_keys_ || object.size() != entries_.size()) return false;
    Entry* known = entries_.data();
    for (const auto [key, value] : object) {
      if (!is_same_text(key, known->key)) return false;
      known->value = value;
      ++known;
    }
    return true;
  }

  // Returns false if a field has two keys.
  [[gnu::noinline]] bool learn_keys(JsonObject object) {
    entries_.clear();
    for (const auto [key, value] : object) entries_.push_back({key, value});
    positions_.clear();
    knows_keys_ = true;
    for (const Matches::Match& match : Matches::find(reader_, object)) {
      positions_.push_back(match.count == 0 ? missing : match.position);
      if (match.count > 1) knows_keys_ = false;
    }
    return knows_keys_;
  }

  Datum value_of_field(const InputField& field, std::size_t position) const {
    if (position == missing) return field.from_data(nullptr, memory_);
    const JsonElement json = entries_[position].value;
    if (needs_no_value(field, json)) return {};
    const Datum value = to_datum(json, field.used_keys, memory_);
    if (field.type == InputField::Type::real && value.kind == Datum::Kind::integer)
      return Datum::of_real(static_cast<double>(value.integer()));
    return field.has_its_type(value) ? value : converted(field, value);
  }

  [[gnu::noinline]] Datum converted(const InputField& field, Datum value) const {
    return field.from_data(&value, memory_);
  }

  const JsonRecordReader& reader_;
  TileMemory& memory_;
  bool knows_keys_ = false;
  std::vector<Entry> entries_;
  std::vector<std::size_t> positions_;  // for each field, the position of its entry
};

[[gnu::flatten]] void JsonRecordReader::read_tile(TileCall& call) const {
  RowSet rows(call.rows);
  const simdjson::dom::array records = parse_tile(call, rows);
  if (rows.empty()) return;
  TileReading reading(*this, *call.memory);
  auto record = records.begin();
  for (const TileRow row : Rows(rows)) {
    const RowCells values{.first = call.outputs + row, .stride = call.output_stride};
    if (!(*record).is_object() || !reading.read((*record).get_object().value_unsafe(), values))
      values[0] = Datum::unknown();
    ++record;
    ++record;
  }
}

}  // namespace cellflow::detail
