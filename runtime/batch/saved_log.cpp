#include "runtime/batch/saved_log.hpp"

#include <vector>

#include "state/cells/span_log.hpp"

namespace cellflow::detail {
namespace {

// No workflow has a control character in its name.
constexpr char before_source = '\n';

}  // namespace

std::string name_of_answers(const std::string& workflow, const std::string& source) {
  return source.empty() ? workflow : workflow + before_source + source;
}

KeyRange rows_of_all_sources(RowKind kind, const std::string& workflow) {
  return {.from = {kind, workflow}, .to = {kind, workflow + static_cast<char>(before_source + 1)}};
}

void put_log_entry(std::string& block, const RecordKey& key, std::optional<std::string_view> value) {
  block += key.bytes();
  put_varint(block, value ? value->size() + 1 : 0);
  if (value) block += *value;
}

CheckpointStore::Tail end_of_log(const CheckpointStore& store, RowKind kind, const std::string& name) {
  CheckpointStore::Tail tail{.name = name, .kind = kind};
  for (const Row& last : store.read(KeyRange::named(kind, name), 1, CheckpointStore::Order::descending))
    tail.next_sequence = static_cast<std::uint64_t>(last.key.number) + 1;
  return tail;
}

std::optional<LogEntry> LogCursor::peek() {
  if (taken_ == row_.data.size()) {
    std::vector<Row> rows = store_->read(unread_, 1, CheckpointStore::Order::ascending);
    if (rows.empty()) return std::nullopt;
    row_ = std::move(rows[0]);
    unread_.from = row_.key;
    ++unread_.from.number;
    taken_ = 0;
  }
  ByteReader reader(std::string_view(row_.data).substr(taken_));
  LogEntry entry{.key = reader.bytes(sizeof(RecordKey)), .value = std::nullopt};
  if (const std::uint64_t size = reader.varint(); size != 0) entry.value = reader.bytes(size - 1);
  next_ = row_.data.size() - reader.rest().size();
  return entry;
}

Changes LogCursor::erasure_of_rest() const {
  Changes changes;
  changes.emplace_back(KeyRange{.from = row_.key, .to = unread_.to});
  if (taken_ != 0) changes.emplace_back(Row{.key = row_.key, .data = row_.data.substr(0, taken_)});
  return changes;
}

std::unique_ptr<ScratchIndex> LogCursor::index_rest() {
  auto index = std::make_unique<ScratchIndex>();
  while (const std::optional<LogEntry> entry = peek()) {
    if (entry->value) index->add(entry->key, *entry->value);
    advance();
  }
  return index;
}

GoneEntries::GoneEntries(CheckpointStore& store, std::string workflow, bool resumes)
    : store_(store),
      workflow_(std::move(workflow)),
      has_earlier_(
          resumes &&
          !store.read(KeyRange::named(RowKind::batch_gone, workflow_), 1, CheckpointStore::Order::ascending).empty()),
      start_ns_(unix_time_ns()) {}

std::optional<std::string> GoneEntries::find(const RecordKey& key) const {
  if (!has_earlier_) return std::nullopt;
  const KeyRange any_time = KeyRange::numbers(RowKind::batch_gone, workflow_, std::string(key.bytes()), 0, UINT64_MAX);
  std::vector<Row> rows = store_.read(any_time, 1, CheckpointStore::Order::descending);
  return rows.empty() ? std::nullopt : std::optional(std::move(rows[0].data));
}

void GoneEntries::add(std::string_view key, std::string_view value) const {
  Changes changes;
  changes.emplace_back(
      Row{.key = {RowKind::batch_gone, workflow_, std::string(key), start_ns_}, .data = std::string(value)});
  store_.write(std::move(changes));
}

bool GoneEntries::add_unused(ScratchIndex& index) const {
  bool any = false;
  index.for_each_unused([&](std::string_view key, std::string_view value) {
    add(key, value);
    any = true;
  });
  return any;
}

void GoneEntries::for_each(const std::function<void(const Row&)>& visit) const {
  constexpr std::size_t rows_at_once = 256;
  KeyRange unread = KeyRange::named(RowKind::batch_gone, workflow_);
  for (;;) {
    const std::vector<Row> rows = store_.read(unread, rows_at_once, CheckpointStore::Order::ascending);
    if (rows.empty()) return;
    for (const Row& row : rows) visit(row);
    unread.from = rows.back().key;
    ++unread.from.number;
  }
}

void GoneEntries::erase_results() const {
  for_each([this](const Row& row) {
    const Key after(row.key.kind, row.key.name, row.key.part, row.key.number + 1);
    if (!row.data.starts_with(answer_mark)) store_.write({KeyRange{.from = row.key, .to = after}});
  });
  store_.wait_until_committed();
}

}  // namespace cellflow::detail
