#include "trace/checkpoints/session_log.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {

namespace {
using Order = CheckpointStore::Order;
using Names = std::vector<std::string>;
}  // namespace

Names SessionLog::ids(const CheckpointReader& store, const std::string& first, std::size_t limit) {
  Names found;
  for (Row& row : store.read(KeyRange::names_from(RowKind::session, first), limit, Order::ascending))
    found.push_back(std::move(row.key.name));
  return found;
}

SessionHead SessionLog::head() const {
  const std::optional<std::string> bytes = store_.find({RowKind::session, id_});
  if (!bytes) return {};
  const Value row = from_bytes(*bytes);
  return {.version = row.at(0).as<std::uint64_t>(),
          .time = to_time(row.at(1).as<std::int64_t>()),
          .fields = row.at(2).as<Names>(),
          .paused_run = row.at(3).as<std::string>()};
}

void SessionLog::put_head(Changes& changes, const SessionHead& head) const {
  changes.emplace_back(
      Row{{RowKind::session, id_},
          to_bytes(List{head.version, to_unix_ns(head.time), Value::of(head.fields), head.paused_run})});
}

std::pair<List, std::uint64_t> SessionLog::deltas_up_to(const std::string& field, std::uint64_t version) const {
  List deltas;
  std::uint64_t end = version + 1;
  std::size_t page = 1;
  for (;;) {
    const std::vector<Row> rows =
        store_.read(KeyRange::numbers(RowKind::field, id_, field, 0, end), page, Order::descending);
    if (rows.empty()) return {deltas, 0};
    for (const Row& row : rows) {
      end = static_cast<std::uint64_t>(row.key.number);
      deltas.emplace_back(from_bytes(row.data));
      if (!is_append(deltas.back())) return {deltas, end};
    }
    page = std::min<std::size_t>(page * 4, 1024);
  }
}

Map SessionLog::fields_at(std::uint64_t version) const {
  const SessionHead now = head();
  std::vector<List> deltas;
  deltas.reserve(now.fields.size());
  for (const std::string& field : now.fields) deltas.push_back(deltas_up_to(field, version).first);

  // This check comes after the reads, so that it notices a prune that happened during them.
  if (version > now.version || !store_.find({RowKind::version, id_, "", static_cast<std::int64_t>(version)})) {
    const std::vector<SessionVersion> first = history(0, 1);
    throw CheckpointError(
        "the session " + in_quotes(id_) + " has no version " + std::to_string(version) +
        (first.empty() ? ", or any other"
                       : "; it keeps " + std::to_string(first[0].number) + " to " + std::to_string(now.version)));
  }
  Map fields;
  for (std::size_t i = 0; i < deltas.size(); ++i) {
    FieldValue field;
    std::ranges::reverse(deltas[i]);
    for (const Value& delta : deltas[i]) field = with_delta(field, delta);
    if (!deltas[i].empty()) fields.set(now.fields[i], field.get());
  }
  return fields;
}

Value SessionLog::delta(const std::string& field, std::uint64_t version) const {
  const std::optional<std::string> bytes =
      store_.find({RowKind::field, id_, field, static_cast<std::int64_t>(version)});
  return bytes ? from_bytes(*bytes) : Value();
}

void SessionLog::add_version(Changes& changes, SessionHead& head, const Map& deltas, SessionVersion version) const {
  ++head.version;
  const auto number = static_cast<std::int64_t>(head.version);
  head.time = std::max(head.time + Time::duration(1), Time::clock::now());
  for (const auto& [field, delta] : deltas) {
    changes.emplace_back(Row{{RowKind::field, id_, field, number}, to_bytes(delta)});
    if (std::ranges::count(head.fields, field) == 0) head.fields.push_back(field);
    version.changed.push_back(field);
  }
  const List row{to_unix_ns(head.time), Value::of(version.cause), version.source, Value::of(version.changed),
                 firings_to_value(version.firings)};
  changes.emplace_back(Row{{RowKind::version, id_, "", number}, to_bytes(row)});
  put_head(changes, head);
}

std::vector<SessionVersion> SessionLog::history(std::uint64_t first, std::size_t limit) const {
  std::vector<SessionVersion> versions;
  for (const Row& stored :
       store_.read(KeyRange::numbers(RowKind::version, id_, "", first, UINT64_MAX), limit, Order::ascending)) {
    const Value row = from_bytes(stored.data);
    versions.push_back({.number = static_cast<std::uint64_t>(stored.key.number),
                        .time = to_time(row.at(0).as<std::int64_t>()),
                        .cause = row.at(1).as<SessionVersion::Cause>(),
                        .source = row.at(2).as<std::string>(),
                        .changed = row.at(3).as<Names>(),
                        .firings = firings_from_value(row.at(4))});
  }
  return versions;
}

std::optional<std::uint64_t> SessionLog::version_at(Time time) const {
  std::optional<std::uint64_t> found;
  std::uint64_t low = 1;
  std::uint64_t high = head().version + 1;
  while (low < high) {
    const std::uint64_t middle = low + ((high - low) / 2);
    // If the version `middle` was pruned, history() returns a later one.
    const std::vector<SessionVersion> next = history(middle, 1);
    if (next.empty() || next[0].time > time) {
      high = middle;
    } else {
      found = next[0].number;
      low = next[0].number + 1;
    }
  }
  return found;
}

std::optional<SessionLog::InLine> SessionLog::first_in_line() const {
  const std::vector<Row> rows = store_.read(KeyRange::named(RowKind::session_line, id_), 1, Order::ascending);
  if (rows.empty()) return std::nullopt;
  const Value row = from_bytes(rows[0].data);
  return InLine{.place = static_cast<std::uint64_t>(rows[0].key.number),
                .request_id = row.at(0).as<std::string>(),
                .plan = row.at(1).as<std::string>()};
}

std::uint64_t SessionLog::join_line(Changes& changes, const InLine& run) const {
  const std::vector<Row> last = store_.read(KeyRange::named(RowKind::session_line, id_), 1, Order::descending);
  const std::int64_t place = std::max(static_cast<std::int64_t>(run.place), last.empty() ? 1 : last[0].key.number + 1);
  changes.emplace_back(Row{{RowKind::session_line, id_, "", place}, to_bytes(List{run.request_id, run.plan})});
  return static_cast<std::uint64_t>(place);
}

void SessionLog::leave_line(Changes& changes, std::uint64_t place) const {
  changes.emplace_back(KeyRange::numbers(RowKind::session_line, id_, "", place, place + 1));
}

void SessionLog::prune(Changes& changes, std::uint64_t first_kept) const {
  changes.emplace_back(KeyRange::numbers(RowKind::version, id_, "", 0, first_kept));
  for (const std::string& field : head().fields) {
    changes.emplace_back(KeyRange::numbers(RowKind::field, id_, field, 0, deltas_up_to(field, first_kept).second));
  }
}

}  // namespace cellflow::detail
