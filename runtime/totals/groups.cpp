#include "runtime/totals/groups.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/records/output_text.hpp"
#include "runtime/records/unpacking.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool is_whole(double number) noexcept { return number >= -0x1p63 && number < 0x1p64 && std::trunc(number) == number; }

// Spells equal values alike: a whole double as an int, and a map with its keys in order.
Value canonical_value(const Value& value) {
  if (cel::is_double(value) && is_whole(read<double>(value))) {
    const double number = read<double>(value);
    return number < 0x1p63 ? Value(static_cast<std::int64_t>(number)) : Value(static_cast<std::uint64_t>(number));
  }
  if (cel::is_list(value)) {
    List items = read<List>(value);
    std::ranges::transform(items, items.begin(), canonical_value);
    return items;
  }
  if (!cel::is_map(value)) return value;
  std::vector<std::string> keys = keys_of(read<Map>(value));
  std::ranges::sort(keys);
  Map entries;
  for (const std::string& key : keys) entries.set(key, canonical_value(value.at(key)));
  return entries;
}

// Some packed values, both as they are and as canonical_value() spells them.
struct Spellings {
  std::string_view given;
  std::string_view canonical;
};

[[gnu::noinline]] std::string_view respelled(std::string_view values, std::string& room) {
  room.clear();
  for (PackedReader reader(values); !reader.rest().empty();) room += packed(canonical_value(take_value(reader)));
  return room;
}

[[gnu::always_inline]] inline Spellings take_values(PackedReader& reader, std::size_t count, std::string& room) {
  const std::string_view start = reader.rest();
  bool is_canonical = true;
  for (std::size_t i = 0; i < count; ++i) {
    const Packed value = reader.next();
    if (value.kind == PackedKind::text || value.kind == PackedKind::integer) continue;
    if (value.kind >= PackedKind::list || (value.kind == PackedKind::real && is_whole(value.real())))
      is_canonical = false;
    reader.skip_parts(value);
  }
  const std::string_view given(start.data(), start.size() - reader.rest().size());
  return {given, is_canonical ? given : respelled(given, room)};
}

}  // namespace

// Without keys there is one group, even if there are no rows.
Groups::Groups(const CompiledRows& rows) : rows_(rows), totals_(*rows.totals) {
  if (totals_.key_count == 0) group_for("", "", 0);
}

void Groups::refuse(std::size_t aggregate, const std::string& problem) const {
  throw Error("results." + rows_.result + ".totals." + rows_.outputs[totals_.key_count + aggregate].first + ": " +
              problem);
}

[[gnu::noinline]] void Groups::note_first_row(std::size_t group, std::string_view spelled, RowPlace place) {
  accumulators_.resize(size() * totals_.aggregates.size());
  first_rows_.resize(size());
  first_rows_[group] = place;
  if (spelled == spelled_keys(group)) return;
  spellings_.resize(size());
  spellings_[group] = spelled;
  held_bytes_ += spelled.size();
}

std::size_t Groups::group_for(std::string_view canonical, std::string_view spelled, RowPlace place) {
  const std::size_t group = groups_.number_of(canonical);
  if (group == first_rows_.size() || place < first_rows_[group]) note_first_row(group, spelled, place);
  return group;
}

std::string_view Groups::spelled_keys(std::size_t group) const noexcept {
  return group < spellings_.size() && !spellings_[group].empty() ? std::string_view(spellings_[group])
                                                                 : groups_.key(group);
}

void Groups::add_distinct(std::size_t group, std::size_t aggregate, std::string_view value) {
  std::string key(sizeof(std::uint32_t), '\0');
  put_raw(key.data(), static_cast<std::uint32_t>((group * totals_.aggregates.size()) + aggregate));
  key += value;
  const std::size_t known = distinct_.size();
  if (distinct_.number_of(key) == known) accumulator(group, aggregate).count_one();
}

void Groups::add_row(PackedReader& reader, RowPlace place) {
  const Spellings keys = take_values(reader, totals_.key_count, scratch_);
  const std::size_t group = totals_.key_count == 0 ? 0 : group_for(keys.canonical, keys.given, place);
  std::size_t aggregate = 0;
  try {
    for (; aggregate < totals_.aggregates.size(); ++aggregate) {
      const Aggregate kind = totals_.aggregates[aggregate];
      if (kind == Aggregate::count_distinct) {
        const std::string_view value = take_values(reader, 1, scratch_).canonical;
        if (static_cast<PackedKind>(value[0]) != PackedKind::null) add_distinct(group, aggregate, value);
      } else if (const Packed value = reader.next(); value.kind != PackedKind::null) {
        accumulator(group, aggregate).add(kind, value, reader, place);
      }
    }
  } catch (const Error& error) {
    refuse(aggregate, error.what());
  }
}

void Groups::measure_held_values() noexcept {
  unmeasured_bytes_ = 0;
  held_bytes_ = 0;
  for (const std::string& spelling : spellings_) held_bytes_ += spelling.size();
  for (const Accumulator& one : accumulators_) held_bytes_ += one.held_bytes();
}

void Groups::add(std::string_view rows, std::uint64_t record) {
  constexpr std::size_t most_unmeasured_bytes = std::size_t{8} << 20U;
  RowPlace place = RowPlace{record} << 32U;
  for (PackedReader reader(rows); !reader.rest().empty(); ++place) add_row(reader, place);
  unmeasured_bytes_ += rows.size();
  if (unmeasured_bytes_ > most_unmeasured_bytes) measure_held_values();
}

void Groups::merge(Groups& other) {
  constexpr std::size_t most_bytes = std::size_t{2} << 30U;
  const std::size_t width = totals_.aggregates.size();
  std::vector<std::size_t> own_groups(other.size());
  for (std::size_t group = 0; group < other.size(); ++group) {
    own_groups[group] = group_for(other.groups_.key(group), other.spelled_keys(group), other.first_rows_[group]);
    for (std::size_t aggregate = 0; aggregate < width; ++aggregate) {
      Accumulator& own = accumulator(own_groups[group], aggregate);
      held_bytes_ -= std::min(held_bytes_, own.held_bytes());
      try {
        own.merge(totals_.aggregates[aggregate], other.accumulator(group, aggregate));
      } catch (const Error& error) {
        refuse(aggregate, error.what());
      }
      held_bytes_ += own.held_bytes();
    }
  }
  for (std::size_t number = 0; number < other.distinct_.size() && width != 0; ++number) {
    PackedReader key(other.distinct_.key(number));
    const auto position = key.raw<std::uint32_t>();
    add_distinct(own_groups[position / width], position % width, key.rest());
  }
  if (bytes() > most_bytes) {
    throw Error("the result " + in_quotes(rows_.result) + " needs more than 2 GiB of memory for its " +
                std::to_string(size()) + " groups" +
                (distinct_.size() != 0 ? " and " + std::to_string(distinct_.size()) + " distinct values" : "") +
                "; run it several times, with a \"where\" that takes a part of the groups each time");
  }
}

std::size_t Groups::bytes() const noexcept {
  return groups_.bytes() + distinct_.bytes() + (spellings_.size() * sizeof(std::string)) +
         (first_rows_.size() * sizeof(RowPlace)) + (accumulators_.size() * sizeof(Accumulator)) + held_bytes_;
}

std::vector<std::size_t> Groups::in_order() const {
  std::vector<std::size_t> numbers(size());
  std::iota(numbers.begin(), numbers.end(), std::size_t{0});
  std::ranges::sort(numbers, {}, [&](std::size_t group) { return first_rows_[group]; });
  return numbers;
}

List Groups::values_of(std::size_t group) const {
  List values;
  const std::size_t width = totals_.aggregates.size();
  values.reserve(totals_.key_count + width);
  for (PackedReader keys(spelled_keys(group)); !keys.rest().empty();) values.push_back(take_value(keys));
  for (std::size_t aggregate = 0; aggregate < width; ++aggregate) {
    try {
      values.push_back(accumulators_[(group * width) + aggregate].result(totals_.aggregates[aggregate]));
    } catch (const Error& error) {
      refuse(aggregate, error.what());
    }
  }
  return values;
}

}  // namespace cellflow::detail
