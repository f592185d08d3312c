#include "runtime/records/column_types.hpp"

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>

#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::int64_t longest_in_double = std::int64_t{1} << 53U;

}  // namespace

ColumnType ColumnType::copied(std::string name, std::string file) {
  ColumnType type(std::move(name));
  type.kind_ = Kind::copied;
  type.source_ = std::move(file);
  return type;
}

ColumnType ColumnType::row_numbers(std::span<const VersionedFile> files, std::span<const std::string> columns) {
  List versions;
  for (const VersionedFile& file : files) versions.emplace_back(List{file.path, file.version});
  ColumnType type("");
  type.kind_ = Kind::row_numbers;
  type.source_ = List{std::move(versions), List(columns.begin(), columns.end())};
  return type;
}

void ColumnType::become(Kind kind) {
  constexpr std::array names{"null", "bool", "number", "timestamp", "string", "list", "map"};
  if (kind == kind_ || kind == Kind::null) return;
  if (kind_ != Kind::null) {
    throw Error(std::string("a ") + names.at(static_cast<std::size_t>(kind)) + " where earlier rows have a " +
                names.at(static_cast<std::size_t>(kind_)) + "; an output of that name can give it one type");
  }
  kind_ = kind;
}

void ColumnType::note_range(bool is_fine, bool is_far) {
  has_fine_ = has_fine_ || is_fine;
  has_far_ = has_far_ || is_far;
  if (!has_fine_ || !has_far_) return;
  throw Error(kind_ == Kind::number ? "both doubles and ints that are too long for a double"
                                    : "both nanoseconds and times outside the years 1678 to 2261");
}

ColumnType& ColumnType::part_named(std::string_view name, std::size_t likely_position) {
  constexpr std::size_t most_keys = 1000;
  if (likely_position < parts_.size() && parts_[likely_position].name_ == name) return parts_[likely_position];
  const auto found = std::ranges::find(parts_, name, &ColumnType::name_);
  if (found != parts_.end()) return *found;
  if (parts_.size() == most_keys)
    throw Error("maps with more than 1,000 different keys; write them with json.encode()");
  return parts_.emplace_back(std::string(name));
}

[[gnu::always_inline]] inline void ColumnType::add(PackedReader& reader) {
  const Packed start = reader.next();
  bool changes_nothing = false;
  switch (start.kind) {
    case PackedKind::null: return;
    case PackedKind::no:
    case PackedKind::yes: changes_nothing = kind_ == Kind::boolean; break;
    case PackedKind::integer:
      changes_nothing =
          kind_ == Kind::number && start.integer() <= longest_in_double && start.integer() >= -longest_in_double;
      break;
    case PackedKind::real: changes_nothing = kind_ == Kind::number && has_fine_; break;
    case PackedKind::text: changes_nothing = kind_ == Kind::text; break;
    default: break;
  }
  if (has_source()) {
    reader.skip_parts(start);
  } else if (!changes_nothing) {
    add_other(Packed(start), reader);  // With a copy, `start` can stay in registers.
  }
}

void ColumnType::add_other(const Packed& start, PackedReader& reader) {
  const auto is_beyond = [&](std::int64_t limit) { return start.integer() > limit || start.integer() < -limit; };
  switch (start.kind) {
    case PackedKind::no:
    case PackedKind::yes: become(Kind::boolean); return;
    case PackedKind::big_unsigned: throw Error("an int above 9223372036854775807; write it with string()");
    case PackedKind::integer:
    case PackedKind::real:
      become(Kind::number);
      note_range(start.kind == PackedKind::real, start.kind != PackedKind::real && is_beyond(longest_in_double));
      return;
    case PackedKind::timestamp:
      become(Kind::timestamp);
      note_range(start.size != 0, is_beyond((INT64_MAX / 1000) - 1));
      return;
    case PackedKind::list:
      become(Kind::list);
      for (std::uint32_t i = 0; i < start.size; ++i) part_named("", 0).add(reader);
      return;
    case PackedKind::map:
      become(Kind::map);
      for (std::uint32_t i = 0; i < start.size; ++i) part_named(reader.next().text, i).add(reader);
      return;
    default: become(Kind::text);
  }
}

void ColumnType::merge(const ColumnType& other) {
  become(other.kind_);
  note_range(other.has_fine_, other.has_far_);
  for (std::size_t i = 0; i < other.parts_.size(); ++i) part_named(other.parts_[i].name_, i).merge(other.parts_[i]);
}

void ColumnType::describe(List& out) const {
  constexpr std::array coarse{"null", "bool",   "int",    "microseconds", "string",
                              "list", "struct", "copied", "row numbers"};
  out.emplace_back(name_);
  if (has_fine_) {
    out.emplace_back(kind_ == Kind::number ? "double" : "nanoseconds");
  } else {
    out.emplace_back(coarse.at(static_cast<std::size_t>(kind_)));
  }
  out.push_back(has_source() ? source_ : Value(parts_.size()));
  for (const ColumnType& part : parts_) part.describe(out);
}

void RowTypes::add(std::string_view rows) {
  for (PackedReader reader(rows); !reader.rest().empty();) {
    PackedReader cells(reader.row());
    for (ColumnType& column : columns_) {
      try {
        column.add(cells);
      } catch (const Error& error) {
        throw Error("the Parquet column " + in_quotes(column.name()) + " cannot hold " + error.what());
      }
    }
  }
}

void RowTypes::merge(const RowTypes& other) {
  for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].merge(other.columns_[i]);
}

}  // namespace cellflow::detail
