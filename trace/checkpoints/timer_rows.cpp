#include "trace/checkpoints/timer_rows.hpp"

#include <algorithm>
#include <cstdint>

#include "state/encoding/binary.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t time_bytes = 8;

// The time has its highest byte first, so that the keys sort by time.
Key key_of_timer(const TimerRow& timer) {
  std::string part;
  put_fixed(part, static_cast<std::uint64_t>(to_unix_ns(timer.time)));
  std::ranges::reverse(part);
  return {RowKind::timer, timer.plan, part + timer.request_id};
}

}  // namespace

void TimerRow::put(Changes& changes) const { changes.emplace_back(Row{key_of_timer(*this), ""}); }

void TimerRow::erase(Changes& changes) const { changes.emplace_back(KeyRange::only(key_of_timer(*this))); }

std::vector<std::string> plans_with_timers(const CheckpointReader& store) {
  std::vector<std::string> names;
  for (;;) {
    const KeyRange later = KeyRange::names_from(RowKind::timer, names.empty() ? "" : names.back() + '\0');
    const std::vector<Row> rows = store.read(later, 1, CheckpointStore::Order::ascending);
    if (rows.empty()) return names;
    names.push_back(rows[0].key.name);
  }
}

std::vector<TimerRow> first_timers(const CheckpointReader& store, const std::string& plan, std::size_t limit) {
  std::vector<TimerRow> timers;
  for (const Row& row : store.read(KeyRange::named(RowKind::timer, plan), limit, CheckpointStore::Order::ascending)) {
    std::string time = row.key.part.substr(0, time_bytes);
    std::ranges::reverse(time);
    const auto unix_ns = static_cast<std::int64_t>(ByteReader(time).fixed());
    timers.push_back({.plan = plan, .time = to_time(unix_ns), .request_id = row.key.part.substr(time_bytes)});
  }
  return timers;
}

}  // namespace cellflow::detail
