#include "trace/checkpoints/run_log.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <map>
#include <set>
#include <variant>

#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/checkpoints/session_log.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

using Order = CheckpointStore::Order;

const PlanRecord::Node& node_of(const PlanRecord& plan, const Entry& entry) {
  if (entry.node >= plan.nodes.size() ||
      entry.values.size() != (plan.nodes[entry.node].updates_memory ? 3 : plan.nodes[entry.node].outputs.size())) {
    throw TraceError("a checkpoint in the database does not fit its plan");
  }
  return plan.nodes[entry.node];
}

std::vector<SavedRequest> requests_in(const CheckpointReader& store, const KeyRange& range) {
  std::vector<SavedRequest> found;
  store.scan(range, [&](const Row& row) {
    found.push_back(
        SavedRequest::from_value(row.key.name, static_cast<std::uint64_t>(row.key.number), from_bytes(row.data)));
    return true;
  });
  return found;
}

}  // namespace

std::vector<RunRecord> RunLog::records(const CheckpointReader& store, const std::string& first, std::size_t limit) {
  std::vector<RunRecord> found;
  for (const Row& row : store.read(KeyRange::names_from(RowKind::run_status, first), limit, Order::ascending)) {
    found.push_back(RunRecord::from_value(row.key.name, from_bytes(row.data)));
  }
  return found;
}

void RunLog::for_each_record(const CheckpointReader& store, const std::string& first,
                             const std::function<bool(RunRecord& record)>& visit) {
  store.scan(KeyRange::names_from(RowKind::run_status, first), [&](const Row& row) {
    RunRecord record = RunRecord::from_value(row.key.name, from_bytes(row.data));
    return visit(record);
  });
}

// The row with no name is not a request; see docs/database.md.
std::vector<SavedRequest> RunLog::all_requests(const CheckpointReader& store) {
  return requests_in(store, KeyRange::names_from(RowKind::request, std::string(1, '\0')));
}

PlanRecord RunLog::plan(const CheckpointReader& store, const std::string& name) {
  const std::optional<std::string> bytes = store.find({RowKind::plan, name});
  if (!bytes) throw CheckpointError("the plan of a durable run is no longer saved; the run may have been pruned");
  return PlanRecord::from_value(from_bytes(*bytes));
}

Value RunLog::need(RowKind kind) const {
  const std::optional<std::string> bytes = store_.find({kind, id_});
  if (!bytes)
    throw CheckpointError("no durable run has the request id " + in_quotes(id_) + "; it never started, or was pruned");
  return from_bytes(*bytes);
}

std::optional<RunRecord> RunLog::find_record() const {
  const std::optional<std::string> bytes = store_.find({RowKind::run_status, id_});
  return bytes ? std::optional(RunRecord::from_value(id_, from_bytes(*bytes))) : std::nullopt;
}

RunRecord RunLog::record() const { return RunRecord::from_value(id_, need(RowKind::run_status)); }

RunHeader RunLog::header() const { return RunHeader::from_value(need(RowKind::run)); }

std::vector<SavedRequest> RunLog::requests() const {
  if (id_.empty()) return {};
  return requests_in(store_, KeyRange::named(RowKind::request, id_));
}

std::vector<WaitingNode> RunLog::waiting(const RunRecord& record) const {
  if (record.status != RunStatus::running) return record.waiting;
  std::map<std::string, WaitingNode> by_key;
  for (const WaitingNode& node : record.waiting) by_key.emplace(node.key(), node);
  store_.scan(KeyRange::named(RowKind::open_wait, id_), [&](const Row& row) {
    by_key.erase(row.key.part);
    if (!row.data.empty()) by_key.emplace(row.key.part, WaitingNode::from_value(from_bytes(row.data)));
    return true;
  });
  std::vector<WaitingNode> all;
  all.reserve(by_key.size());
  for (auto& entry : by_key) all.push_back(std::move(entry.second));
  sort_by_place(all);
  return all;
}

std::vector<WaitingNode> RunLog::unanswered(const RunRecord& record, const std::vector<SavedRequest>& requests) const {
  std::set<std::pair<std::string, Context>> answered;
  for (const SavedRequest& request : requests) {
    for (const SavedRequest::Answer& answer : request.answers) answered.emplace(answer.node, answer.context);
  }
  std::vector<WaitingNode> nodes = waiting(record);
  // An attempt that is going on notes a time that is up only in the node's checkpoint.
  const Time now = record.status == RunStatus::running ? Time::clock::now() : Time::min();
  std::erase_if(nodes, [&](const WaitingNode& node) {
    return node.pause.expires_at.value_or(Time::max()) <= now ||
           answered.contains({node.pause.node, node.pause.context});
  });
  return nodes;
}

std::optional<Map> RunLog::outputs() const {
  const std::optional<std::string> bytes = store_.find({RowKind::outputs, id_});
  return bytes ? std::optional(from_bytes(*bytes).as_map()) : std::nullopt;
}

std::uint64_t RunLog::for_each_entry(const VisitEntry& visit, std::uint64_t after, std::uint64_t last) const {
  std::uint64_t seen = 0;
  if (after != 0) {  // The entries before it in its block are passed over below.
    for (const Row& block :
         store_.read(KeyRange::numbers(RowKind::entries, id_, "", 0, after + 1), 1, Order::descending))
      seen = static_cast<std::uint64_t>(block.key.number) - 1;
  }
  const std::uint64_t end = std::min(last, UINT64_MAX - 1) + 1;
  bool has_gap = false;
  store_.scan(KeyRange::numbers(RowKind::entries, id_, "", seen + 1, end), [&](const Row& block) {
    has_gap = static_cast<std::uint64_t>(block.key.number) != seen + 1;
    for (std::string_view rest = block.data; !has_gap && !rest.empty() && seen != last;) {
      const std::string_view entry = take_entry(rest);
      ++seen;
      if (seen > after) visit(seen, entry);
    }
    return !has_gap && seen != last;
  });
  // The last block of a live run can grow after it was read.
  if (has_gap && seen > after) return for_each_entry(visit, seen, last);
  if (has_gap) throw TraceError("the checkpoints of " + in_quotes(id_) + " have a gap");
  if (last != UINT64_MAX && seen < last) {
    throw CheckpointError("the run " + in_quotes(id_) + " has no checkpoint " + std::to_string(last) +
                          "; its last is " + std::to_string(seen));
  }
  return seen;
}

std::vector<Checkpoint> RunLog::checkpoints(std::uint64_t after) const {
  const std::string name = plan_name(record());
  std::optional<PlanRecord> planned;
  std::vector<Checkpoint> found;
  const auto add = [&](std::uint64_t sequence, std::string_view bytes) {
    if (!planned) planned = plan(store_, name);
    Entry entry = parse_entry(bytes);
    const PlanRecord::Node& node = node_of(*planned, entry);
    Checkpoint checkpoint{.sequence = sequence,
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
  };
  for_each_entry(add, after);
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
  const PlanRecord planned = plan(store_, start.plan);
  std::map<std::uint64_t, Value> by_revision;
  std::uint64_t revision = 0;
  const auto note_update = [&](std::uint64_t /*sequence*/, std::string_view bytes) {
    const Entry entry = parse_entry(bytes);
    if (!node_of(planned, entry).updates_memory) return;
    revision = entry.values[0].as<std::uint64_t>();
    by_revision[revision] = entry.values[1];
  };
  for_each_entry(note_update, 0, std::min(sequence, UINT64_MAX - 1));
  by_revision.erase(by_revision.upper_bound(revision), by_revision.end());

  std::map<std::string, FieldValue> values;
  for (const auto& [name, value] : base_memory(start, record())) values.emplace(name, value);
  for (const auto& update : by_revision) {
    for (const auto& [name, delta] : update.second.as_map()) values[name] = with_delta(values[name], delta);
  }
  Map fields;
  for (const auto& [name, value] : values) fields.set(name, value.get());
  return fields;
}

void RunLog::put_header(Changes& changes, const RunHeader& header) const {
  changes.emplace_back(Row{{RowKind::run, id_}, to_bytes(header.to_value())});
}

void RunLog::put_record(Changes& changes, RunRecord& record) const {
  record.time = Time::clock::now();
  changes.emplace_back(Row{{RowKind::run_status, id_}, to_bytes(record.to_value())});
}

void RunLog::put_outputs(Changes& changes, const Map& outputs) const {
  changes.emplace_back(Row{{RowKind::outputs, id_}, to_bytes(outputs)});
}

void RunLog::put_request(Changes& changes, const SavedRequest& request) const {
  changes.emplace_back(
      Row{{RowKind::request, id_, "", static_cast<std::int64_t>(request.serial)}, to_bytes(request.to_value())});
}

void RunLog::erase_request(Changes& changes, std::uint64_t serial) const {
  changes.emplace_back(KeyRange::numbers(RowKind::request, id_, "", serial, serial + 1));
}

void RunLog::put_entry(Changes& changes, std::uint64_t sequence, std::string_view entry) const {
  Row* const last = changes.empty() ? nullptr : std::get_if<Row>(&changes.back());
  if (last != nullptr && last->key.kind == RowKind::entries && last->data.size() < CheckpointStore::block_bytes) {
    last->data += entry;
  } else {
    changes.emplace_back(Row{{RowKind::entries, id_, "", static_cast<std::int64_t>(sequence)}, std::string(entry)});
  }
}

void RunLog::put_open_wait(Changes& changes, const WaitingNode& node) const {
  changes.emplace_back(Row{{RowKind::open_wait, id_, node.key()}, to_bytes(node.to_value())});
}

void RunLog::put_answered_wait(Changes& changes, const WaitingNode& node) const {
  changes.emplace_back(Row{{RowKind::open_wait, id_, node.key()}, ""});
}

void RunLog::erase_waits(Changes& changes) const { changes.emplace_back(KeyRange::named(RowKind::open_wait, id_)); }

void RunLog::erase(Changes& changes) const {
  for (const RowKind kind : {RowKind::run, RowKind::run_status, RowKind::entries, RowKind::open_wait, RowKind::outputs})
    changes.emplace_back(KeyRange::named(kind, id_));
}

}  // namespace cellflow::detail
