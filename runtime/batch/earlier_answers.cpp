#include "runtime/batch/earlier_answers.hpp"

#include <cstddef>
#include <utility>

#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

// Stands for any node that the workflow no longer has.
constexpr std::uint64_t former_node = 0;

RecordKey alias_by_node(const RecordKey& request, std::uint64_t node) { return key_of(request.bytes(), node); }

RecordKey alias_by_record(const RecordKey& by_node, const RecordKey& record) {
  return key_of(std::string(by_node.bytes()).append(record.bytes()), 0);
}

RecordKey alias_by_position(const RecordKey& by_node, std::uint64_t position) {
  return key_of(by_node.bytes(), position);
}

}  // namespace

SavedAnswer SavedAnswer::decode(std::string_view bytes) {
  if (!bytes.starts_with(answer_mark)) return {.answer = bytes};
  ByteReader reader(bytes.substr(1));
  return {.request = take_key(reader),
          .record = take_key(reader),
          .layout = reader.fixed(),
          .node = reader.fixed(),
          .position = reader.varint(),
          .first_run = reader.varint(),
          .serial = reader.varint(),
          .run = reader.varint(),
          .answer = reader.rest()};
}

std::string SavedAnswer::encode() const {
  std::string bytes(1, answer_mark);
  bytes.append(request.bytes()).append(record.bytes());
  put_fixed(bytes, layout);
  put_fixed(bytes, node);
  for (const std::uint64_t number : {position, first_run, serial, run}) put_varint(bytes, number);
  return bytes.append(answer);
}

EarlierAnswers::EarlierAnswers(const CheckpointStore& store, const std::vector<KeyRange>& logs, const GoneEntries& gone,
                               Today today)
    : ScratchDatabase("CREATE TABLE answers (exact, alias, request, first_run, serial, run, log, entry)"),
      today_(std::move(today)) {
  if (today_.has_changed) {
    gone.for_each([this](const Row& row) {
      if (row.data.starts_with(answer_mark)) add("", {.key = row.key.part, .value = row.data});
    });
    gone_rows_ = uses_.size();
  }
  for (const KeyRange& log : logs) {
    LogCursor cursor(store, log);
    while (const std::optional<LogEntry> entry = cursor.peek()) {
      add(log.from.name, *entry);
      cursor.advance();
    }
  }
  connection_.execute("CREATE INDEX by_exact ON answers (exact, run)");
  mark_replaced(
      "SELECT old.rowid FROM answers old JOIN answers new USING (exact) "
      "WHERE (new.run, new.rowid) > (old.run, old.rowid)");
  if (!today_.has_changed) return;
  connection_.execute(
      "CREATE INDEX by_alias ON answers (alias) WHERE alias IS NOT NULL;"
      "CREATE INDEX by_request ON answers (request) WHERE request IS NOT NULL;"
      "CREATE INDEX by_serial ON answers (first_run, serial, run)");
  mark_replaced(
      "SELECT old.rowid FROM answers old JOIN answers new USING (first_run, serial) "
      "WHERE first_run != 0 AND new.run > old.run");
}

// If the records' keys have changed their meaning, only the place in the input can tell whose answer this was. Where
// that has changed too, any record with the same request may have it.
void EarlierAnswers::add(const std::string& log, const LogEntry& entry) {
  const std::string_view bytes = entry.value.value_or("");
  const SavedAnswer saved = SavedAnswer::decode(bytes);
  const bool has_alias = today_.has_changed && !saved.is_of_first_release();
  const bool knows_record = saved.layout == today_.layout;
  const RecordKey by_node = alias_by_node(saved.request, today_.nodes.contains(saved.node) ? saved.node : former_node);
  const RecordKey alias =
      knows_record ? alias_by_record(by_node, saved.record) : alias_by_position(by_node, saved.position);
  const Blob alias_bytes{alias.bytes()};
  const Blob request_bytes{by_node.bytes()};
  insert_.run(Blob{entry.key}, has_alias ? &alias_bytes : nullptr,
              has_alias && !knows_record ? &request_bytes : nullptr, saved.first_run, saved.serial, saved.run, log,
              Blob{bytes});
  uses_.push_back(Use::none);
}

void EarlierAnswers::mark_replaced(const char* query) {
  Statement rows(connection_, query);
  while (rows.next_row()) uses_[static_cast<std::size_t>(rows.integer(0) - 1)] = Use::replaced;
}

std::optional<EarlierAnswers::Found> EarlierAnswers::find(const CallKey& key) {
  std::optional<Found> found = find_exact(key.exact);
  if (!found && key.old) found = find_exact(*key.old);
  if (!today_.has_changed) return found;
  for (const std::uint64_t node : {key.node, former_node}) {
    const RecordKey by_node = alias_by_node(key.request, node);
    if (!found) found = take_over(by_alias_, alias_by_record(by_node, key.record));
    if (!found) found = take_over(by_alias_, alias_by_position(by_node, key.position));
    if (!found) found = take_over(by_request_, by_node);
  }
  return found;
}

std::optional<EarlierAnswers::Found> EarlierAnswers::find_exact(const RecordKey& key) {
  std::optional<Found> found;
  by_exact_.with(Blob{key.bytes()});
  while (!found && by_exact_.next_row()) {
    const auto row = static_cast<std::size_t>(by_exact_.integer(0) - 1);
    Use& use = uses_[row];
    if (use == Use::replaced) continue;
    const SavedAnswer saved = SavedAnswer::decode(by_exact_.text(1));
    const bool is_outdated = saved.is_of_first_release() || saved.layout != today_.layout || row < gone_rows_;
    found = Found{.entry = std::string(by_exact_.text(1)), .must_be_saved_again = is_outdated && use == Use::none};
    use = is_outdated ? Use::copied : Use::used;
  }
  by_exact_.reset();
  return found;
}

// A row that has been looked at leaves the indexes, so many equal requests do not read each other's rows again.
std::optional<EarlierAnswers::Found> EarlierAnswers::take_over(Statement& search, const RecordKey& key) {
  while (search.with(Blob{key.bytes()}).next_row()) {
    const std::int64_t row = search.integer(0);
    std::string entry(search.text(1));
    search.reset();
    withdraw_.run(row);
    Use& use = uses_[static_cast<std::size_t>(row - 1)];
    if (use != Use::none) continue;
    use = Use::replaced;
    return Found{.entry = std::move(entry), .must_be_saved_again = true};
  }
  return std::nullopt;
}

void EarlierAnswers::for_each(const Visit& visit) {
  Statement all(connection_, "SELECT log, exact, entry FROM answers WHERE rowid > ? ORDER BY rowid");
  all.with(gone_rows_);
  for (std::size_t row = gone_rows_; all.next_row(); ++row)
    visit(std::string(all.text(0)), all.text(1), all.text(2), uses_[row]);
}

}  // namespace cellflow::detail
