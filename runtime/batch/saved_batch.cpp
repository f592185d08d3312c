#include "runtime/batch/saved_batch.hpp"

#include <utility>

#include "runtime/durable/plan_identity.hpp"
#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Order = CheckpointStore::Order;

// The positions of the values in the list that header() stores.
constexpr std::size_t traits_at = 0;
constexpr std::size_t file_at = 1;
constexpr std::size_t runs_at = 2;
constexpr std::size_t finished_at = 3;

}  // namespace

SavedBatch::Cursor::Cursor(const CheckpointStore& store, const CheckpointStore::Tail& log)
    : store_(&store), unread_(KeyRange::numbers(log.kind, log.name, "", 0, log.next_sequence)) {}

std::optional<SavedBatch::Entry> SavedBatch::Cursor::next() {
  if (taken_ == block_.size()) {
    std::vector<Row> rows = store_->read(unread_, 1, Order::ascending);
    if (rows.empty()) return std::nullopt;
    unread_.from.number = rows[0].key.number + 1;
    block_ = std::move(rows[0].data);
    taken_ = 0;
  }
  ByteReader reader(std::string_view(block_).substr(taken_));
  Entry entry{reader.bytes(sizeof(RecordKey)), std::nullopt};
  if (const std::uint64_t size = reader.varint(); size != 0) entry.value = reader.bytes(size - 1);
  taken_ = block_.size() - reader.rest().size();
  return entry;
}

void SavedBatch::add_result(std::string& block, const RecordKey& key, std::optional<std::string_view> output) {
  block += key.bytes();
  put_varint(block, output ? output->size() + 1 : 0);  // 0 marks a failed record.
  if (output) block += *output;
}

Row SavedBatch::header(bool finished) const {
  return {{RowKind::batch, definition_.workflow},
          to_bytes(List{definition_.traits, definition_.file, earlier_runs_ + 1, finished})};
}

void SavedBatch::check_unchanged(const Value& saved) const {
  const std::string changes = changes_between(saved.at(traits_at).as_map(), definition_.traits);
  if (!changes.empty())
    throw CheckpointError("cannot resume, since " + changes + ". Undo that, or run without --resume to start again");
}

void SavedBatch::check_not_renamed() const {
  for (const Row& row : store_->read(KeyRange::names_from(RowKind::batch, ""), SIZE_MAX, Order::ascending)) {
    if (from_bytes(row.data).at(file_at).as_string() != definition_.file) continue;
    throw CheckpointError("cannot resume, since the workflow has changed its name from " + in_quotes(row.key.name) +
                          " to " + in_quotes(definition_.workflow) +
                          ". Undo that, or run without --resume to start again");
  }
}

void SavedBatch::open_log(CheckpointStore::Tail& log, RowKind kind, bool resume) const {
  log = {.name = definition_.workflow, .kind = kind};
  if (!resume) return;
  for (const Row& last : store_->read(KeyRange::named(kind, log.name), 1, Order::descending))
    log.next_sequence = static_cast<std::uint64_t>(last.key.number) + 1;
}

std::string SavedBatch::open(CheckpointStore& store, Definition definition, bool resume) {
  store_ = &store;
  definition_ = std::move(definition);
  seed_ = digest(std::string_view(definition_.record_context));
  const std::optional<std::string> bytes = store.find({RowKind::batch, definition_.workflow});
  const Value saved = bytes ? from_bytes(*bytes) : Value();
  const bool resumes = resume && bytes;
  if (resumes) {
    check_unchanged(saved);
  } else if (resume) {
    check_not_renamed();
  }
  open_log(results_, RowKind::batch_results, resumes);
  open_log(calls_, RowKind::batch_calls, resumes);
  if (definition_.has_effects) occurrences_ = std::make_unique<OccurrenceCounter>();
  if (resumes) {
    earlier_runs_ = saved.at(runs_at).as<std::int64_t>();
    all_results_ = std::make_unique<Cursor>(store, results_);
    next_result_ = std::make_unique<Cursor>(store, results_);
    if (calls_.next_sequence > 1) call_index_ = index_of(Cursor(store, calls_));
  }
  Changes changes{header(false)};
  if (!resumes)
    changes.insert(changes.end(),
                   {KeyRange::named(results_.kind, results_.name), KeyRange::named(calls_.kind, calls_.name)});
  store.write(std::move(changes));
  return !resume && bytes && !saved.at(finished_at).as<bool>()
             ? "an unfinished batch of this workflow is replaced; --resume would have gone on with it"
             : "";
}

std::unique_ptr<ScratchIndex> SavedBatch::index_of(Cursor cursor) {
  auto index = std::make_unique<ScratchIndex>();
  while (const std::optional<Entry> entry = cursor.next()) {
    if (entry->value) index->add(entry->key, *entry->value);
  }
  return index;
}

std::optional<std::string> SavedBatch::saved_result(const RecordKey& key) {
  if (next_result_) {
    const std::optional<Entry> entry = next_result_->next();
    // A failed record has an entry only to keep the log in the order of the input. If the batch has been resumed
    // before, a later entry may hold a success for the same record, and only the index can find that.
    if (entry && entry->key == key.bytes() && (entry->value || earlier_runs_ == 1))
      return std::optional<std::string>(entry->value);
    if (entry) result_index_ = index_of(*all_results_);
    next_result_.reset();
  }
  return result_index_ ? result_index_->find(key) : std::nullopt;
}

std::size_t SavedBatch::identify(Chunk& chunk, const RecordFormat& format) {
  if (!needs_keys_in_order()) return chunk.records.size();
  constexpr std::size_t most_saved_bytes = std::size_t{4} << 20U;
  std::size_t saved_bytes = 0;
  std::size_t count = 0;
  for (; count < chunk.records.size() && saved_bytes < most_saved_bytes; ++count) {
    InputRecord& record = chunk.records[count];
    record.key = content_key(record, definition_.has_effects ? &format : nullptr, seed_);
    // With effects, equal records must each be run, so every repetition gets a key of its own.
    const std::int64_t before = occurrences_ ? occurrences_->count(record.key) : 0;
    if (before != 0) record.key = key_of(record.key.bytes(), static_cast<std::uint64_t>(before));
    std::optional<std::string> output = saved_result(record.key);
    if (!output) continue;
    saved_bytes += output->size();
    record.saved = chunk.texts.emplace_back(std::move(*output));
  }
  return count;
}

RecordKey SavedBatch::key_for(const InputRecord& record) const {
  return needs_keys_in_order() ? record.key : content_key(record, nullptr, seed_);
}

void SavedBatch::save_results(std::string_view block) {
  if (!block.empty()) store_->append(results_, block);
  constexpr std::size_t bytes_always_saved = std::size_t{2} << 20U;
  bytes_saved_ += block.size();
  if (bytes_saved_ > bytes_always_saved && !definition_.saves_every_result && !definition_.has_effects)
    wants_cheap_results_.store(false, std::memory_order_relaxed);  // Relaxed: see wants_cheap_results().
}

std::optional<std::string> SavedBatch::find(const RecordKey& key) {
  if (!call_index_) return std::nullopt;
  const std::lock_guard lock(calls_mutex_);
  return call_index_->find(key);
}

void SavedBatch::add(const RecordKey& key, std::string_view result) {
  std::string entry;
  add_result(entry, key, result);
  store_->append(calls_, entry);
}

void SavedBatch::finish(bool all_succeeded) {
  Changes changes{header(true)};
  if (all_succeeded) changes.emplace_back(KeyRange::named(calls_.kind, calls_.name));
  store_->commit(std::move(changes));
}

}  // namespace cellflow::detail
