#include "runtime/records/format_set.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/graph/tile_data.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

const KnownFormat& FormatSet::with(const Value& description) {
  std::string key = to_bytes(description);
  const std::lock_guard lock(mutex_);
  const auto found = formats_.find(key);
  if (found != formats_.end()) return found->second;
  const std::shared_ptr<RecordFormat> format = make_format(description, layout_);
  const auto seed = [&](bool decoded) { return digest(std::string_view(format->context(decoded))); };
  return formats_.emplace(std::move(key), KnownFormat{format, seed(false), seed(true)}).first->second;
}

std::string FormatSet::observations() const {
  Map all;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, known] : formats_) {
    std::string seen = known.format->observations();
    if (seen.find_first_not_of('\0') != std::string::npos) all.set(key, std::move(seen));
  }
  return to_bytes(std::move(all));
}

void FormatSet::add_observations(std::string_view bytes) {
  const Value all = from_bytes(bytes);
  const std::lock_guard lock(mutex_);
  for (const auto& [key, seen] : all.as_map()) formats_.at(key).format->add_observations(seen.as_string());
}

std::vector<std::string> FormatSet::last_notes() const {
  std::vector<std::string> notes;
  const std::lock_guard lock(mutex_);
  for (const auto& entry : formats_) std::ranges::move(entry.second.format->last_notes(), std::back_inserter(notes));
  return notes;
}

// Each format is called once, since what it has read stays valid only until it reads again.
void read_mixed_tile(TileCall& call) {
  const auto format_of = [&](std::size_t row) { return record_in_row(call, row).source->known; };
  if (call.rows.empty()) return;
  // The records of one source are next to each other.
  if (record_in_row(call, call.rows.front()).source == record_in_row(call, call.rows.back()).source) {
    format_of(call.rows.front())->format->read_tile(call);
    return;
  }
  RowSet unread(call.rows);
  while (!unread.empty()) {
    const KnownFormat* const known = format_of(Rows(unread).front());
    RowSet alike;
    alike.select(unread, [&](std::size_t row) { return format_of(row) == known; });
    unread.select(unread, [&](std::size_t row) { return format_of(row) != known; });
    TileCall part = call;
    part.rows = alike;
    known->format->read_tile(part);
  }
}

}  // namespace cellflow::detail
