#include "trace/checkpoints/run_log.hpp"

#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/checkpoints/session_log.hpp"
#include "trace/store/times.hpp"

namespace cellflow {

std::string_view to_string(RunStatus status) noexcept {
  constexpr std::array<std::string_view, 6> names{"ok", "failed", "cancelled", "paused", "running", "crashed"};
  return names[static_cast<std::size_t>(status) % names.size()];
}

namespace detail {
namespace {

using Names = std::vector<std::string>;
using Order = CheckpointStore::Order;

std::string text_at(const Value& row, std::size_t position) { return row.at(position).as<std::string>(); }

RunRecord parse_record(const std::string& request_id, const Value& row) {
  RunRecord record{.request_id = request_id,
                   .workflow = text_at(row, 0),
                   .session_id = text_at(row, 1),
                   .base_version = row.at(2).as<std::uint64_t>(),
                   .produced_version = row.at(3).as<std::uint64_t>(),
                   .status = row.at(4).as<RunStatus>(),
                   .error = text_at(row, 5),
                   .time = to_time(row.at(6).as<std::int64_t>()),
                   .collected_failures = row.at(7).as<bool>()};
  for (const Value& item : row.at(8).as_list()) {
    record.waiting.push_back(
        {.pause = Pause{.node = text_at(item, 0), .context = text_at(item, 1), .question = item.at(2)},
         .node = item.at(3).as<std::uint32_t>(),
         .digest = item.at(4).as<std::optional<std::uint64_t>>()});
  }
  return record;
}

RunHeader parse_header(const Value& row) {
  return {.plan = text_at(row, 0),
          .session_id = text_at(row, 1),
          .user_id = text_at(row, 2),
          .tags = row.at(3).as<Names>(),
          .inputs = row.at(4).as_map(),
          .memory = row.at(5).as_map()};
}

const PlanRecord::Node& node_of(const PlanRecord& plan, const Entry& entry) {
  if (entry.node >= plan.nodes.size() ||
      entry.values.size() != (plan.nodes[entry.node].updates_memory ? 3 : plan.nodes[entry.node].outputs.size())) {
    throw TraceError("a checkpoint in the database does not fit its plan");
  }
  return plan.nodes[entry.node];
}

}  // namespace

Value PlanRecord::to_value() const {
  List list;
  for (const Node& node : nodes) list.emplace_back(List{node.path, Value::of(node.outputs), node.updates_memory});
  return List{std::move(list), traits};
}

PlanRecord PlanRecord::from_value(const Value& value) {
  PlanRecord plan{{}, value.at(1).as_map()};
  for (const Value& node : value.at(0).as_list())
    plan.nodes.push_back(
        {.path = text_at(node, 0), .outputs = node.at(1).as<Names>(), .updates_memory = node.at(2).as<bool>()});
  return plan;
}

RunHeader RunHeader::from_bytes(std::string_view bytes) { return parse_header(detail::from_bytes(bytes)); }

SavedRun RunRecord::summary() const {
  SavedRun saved{.request_id = request_id,
                 .workflow = workflow,
                 .session_id = session_id,
                 .status = status,
                 .error = error,
                 .time = time,
                 .pauses = {}};
  for (const WaitingNode& node : waiting) saved.pauses.push_back(node.pause);
  return saved;
}

Entries::Entries(std::vector<Row> blocks) : blocks_(std::move(blocks)) {
  for (const Row& block : blocks_) {
    if (block.key.number != std::ssize(entries_) + 1)
      throw TraceError("the checkpoints of " + in_quotes(block.key.name) + " have a gap");
    std::string_view rest = block.data;
    while (!rest.empty()) entries_.push_back(take_entry(rest));
  }
}

std::vector<RunRecord> RunLog::records(const CheckpointReader& store, const std::string& first, std::size_t limit) {
  std::vector<RunRecord> found;
  for (const Row& row : store.read(KeyRange::names_from(RowKind::run_status, first), limit, Order::ascending)) {
    found.push_back(parse_record(row.key.name, from_bytes(row.data)));
  }
  return found;
}

Value RunLog::need(RowKind kind, const std::string& name) const {
  const std::optional<std::string> bytes = store_.find({kind, name});
  if (!bytes)
    throw CheckpointError("no durable run has the request id " + in_quotes(id_) + "; it never started, or was pruned");
  return from_bytes(*bytes);
}

std::optional<RunRecord> RunLog::find_record() const {
  const std::optional<std::string> bytes = store_.find({RowKind::run_status, id_});
  return bytes ? std::optional(parse_record(id_, from_bytes(*bytes))) : std::nullopt;
}

RunRecord RunLog::record() const { return parse_record(id_, need(RowKind::run_status, id_)); }

RunHeader RunLog::header() const { return parse_header(need(RowKind::run, id_)); }

PlanRecord RunLog::plan(const RunHeader& header) const {
  return PlanRecord::from_value(need(RowKind::plan, header.plan));
}

Entries RunLog::entries() const {
  return Entries(store_.read(KeyRange::named(RowKind::entries, id_), SIZE_MAX, Order::ascending));
}

std::span<const std::string_view> RunLog::prefix(const Entries& entries, std::uint64_t sequence) const {
  if (sequence > entries.all().size()) {
    throw CheckpointError("the run " + in_quotes(id_) + " has no checkpoint " + std::to_string(sequence) +
                          "; its last is " + std::to_string(entries.all().size()));
  }
  return std::span(entries.all()).first(sequence);
}

std::vector<Checkpoint> RunLog::checkpoints() const {
  const PlanRecord planned = plan(header());
  const Entries log = entries();
  std::vector<Checkpoint> found;
  for (const std::string_view bytes : log.all()) {
    Entry entry = parse_entry(bytes);
    const PlanRecord::Node& node = node_of(planned, entry);
    Checkpoint checkpoint{.sequence = found.size() + 1,
                          .time = to_time(entry.time_ns),
                          .node = node.path,
                          .context = Context(std::move(entry.path)),
                          .outputs = {},
                          .changed = {},
                          .firings = {}};
    if (node.updates_memory) {
      checkpoint.changed = keys_of(entry.values[1].as_map());
      checkpoint.firings = firings_from_value(entry.values[2]);
    } else {
      for (std::size_t i = 0; i < node.outputs.size(); ++i) checkpoint.outputs.set(node.outputs[i], entry.values[i]);
    }
    found.push_back(std::move(checkpoint));
  }
  return found;
}

Map RunLog::base_memory(const RunHeader& header, const RunRecord& record) const {
  Map fields = record.base_version != 0 ? SessionLog(store_, record.session_id).fields_at(record.base_version) : Map();
  for (const auto& [name, value] : header.memory) fields.set(name, value);
  return fields;
}

// A retry can run an update again, so one revision can have several entries. The latest entry is the one that counts.
Map RunLog::memory_at(std::uint64_t sequence) const {
  const RunHeader start = header();
  const PlanRecord planned = plan(start);
  const Entries log = entries();
  std::map<std::uint64_t, Value> by_revision;
  std::uint64_t revision = 0;
  for (const std::string_view bytes : prefix(log, sequence)) {
    const Entry entry = parse_entry(bytes);
    if (!node_of(planned, entry).updates_memory) continue;
    revision = entry.values[0].as<std::uint64_t>();
    by_revision[revision] = entry.values[1];
  }
  by_revision.erase(by_revision.upper_bound(revision), by_revision.end());

  std::map<std::string, FieldReplay> replays;
  for (const auto& [name, value] : base_memory(start, record())) replays.emplace(name, value);
  for (const auto& update : by_revision) {
    for (const auto& [name, delta] : update.second.as_map()) replays[name].apply(delta);
  }
  Map fields;
  for (const auto& [name, replay] : replays) fields.set(name, replay.value());
  return fields;
}

void RunLog::put_header(Changes& changes, const RunHeader& header) const {
  const List row{header.plan, header.session_id, header.user_id, Value::of(header.tags), header.inputs, header.memory};
  changes.emplace_back(Row{{RowKind::run, id_}, to_bytes(row)});
}

void RunLog::put_record(Changes& changes, RunRecord& record) const {
  record.time = Time::clock::now();
  List waiting;
  for (const WaitingNode& item : record.waiting) {
    waiting.emplace_back(
        List{item.pause.node, item.pause.context.to_string(), item.pause.question, item.node, Value::of(item.digest)});
  }
  const List row{record.workflow,         record.session_id,         record.base_version,
                 record.produced_version, Value::of(record.status),  record.error,
                 to_unix_ns(record.time), record.collected_failures, std::move(waiting)};
  changes.emplace_back(Row{{RowKind::run_status, id_}, to_bytes(row)});
}

void RunLog::put_entries(Changes& changes, std::uint64_t first_sequence,
                         std::span<const std::string_view> entries) const {
  constexpr std::size_t entries_per_row = 1024;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (i % entries_per_row == 0)
      changes.emplace_back(Row{{RowKind::entries, id_, "", static_cast<std::int64_t>(first_sequence + i)}, ""});
    std::get<Row>(changes.back()).data += entries[i];
  }
}

void RunLog::erase(Changes& changes) const {
  for (const RowKind kind : {RowKind::run, RowKind::run_status, RowKind::entries})
    changes.emplace_back(KeyRange::named(kind, id_));
}

}  // namespace detail
}  // namespace cellflow
