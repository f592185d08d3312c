#include "runtime/batch/saved_batch.hpp"

#include <utility>

#include "runtime/durable/plan_identity.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Order = CheckpointStore::Order;

// The positions of the values in the list that header() stores. The first release stored only the first four.
constexpr std::size_t traits_at = 0;
constexpr std::size_t file_at = 1;
constexpr std::size_t runs_at = 2;
constexpr std::size_t finished_at = 3;
constexpr std::size_t old_keys_at = 4;

// The first release would find none of today's keys, and repeat every call. This trait makes it refuse to resume.
constexpr const char* key_trait = "the way in which a newer cellflow knows records";

bool is_of_first_release(const Value& header) { return header.as_list().size() <= old_keys_at; }

SavedResults::Earlier earlier_results(const Value& header) {
  const bool is_first_run = header.at(runs_at).as<std::int64_t>() == 1;
  const bool is_tidied = header.at(finished_at).as<bool>() && !is_of_first_release(header);
  return is_first_run || is_tidied ? SavedResults::Earlier::in_order : SavedResults::Earlier::any;
}

}  // namespace

Row SavedBatch::header(bool finished) const {
  Map traits = definition_.traits;
  if (definition_.has_effects) traits.set(key_trait, Map());
  return {{RowKind::batch, definition_.workflow},
          to_bytes(List{std::move(traits), definition_.file, earlier_runs_ + 1, finished, has_old_keys_})};
}

void SavedBatch::check_unchanged(const Value& saved) const {
  const Map& saved_traits = saved.at(traits_at).as_map();
  Map traits = definition_.traits;
  if (saved_traits.find(key_trait) != nullptr) traits.set(key_trait, Map());
  const std::string changes = changes_between(saved_traits, traits);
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

std::string SavedBatch::open(CheckpointStore& store, Definition definition, bool resume) {
  store_ = &store;
  definition_ = std::move(definition);
  const std::string& name = definition_.workflow;
  seed_ = digest(std::string_view(definition_.record_context));
  const std::optional<std::string> bytes = store.find({RowKind::batch, name});
  const Value saved = bytes ? from_bytes(*bytes) : Value();
  const bool resumes = resume && bytes;
  if (resumes) {
    check_unchanged(saved);
    earlier_runs_ = saved.at(runs_at).as<std::int64_t>();
    has_old_keys_ = definition_.has_effects && (is_of_first_release(saved) || saved.at(old_keys_at).as<bool>());
  } else if (resume) {
    check_not_renamed();
  }
  if (definition_.has_effects) occurrences_ = std::make_unique<OccurrenceCounter>();
  gone_ = std::make_unique<GoneEntries>(store, name, resumes);
  results_ = std::make_unique<SavedResults>(store, name, resumes ? earlier_results(saved) : SavedResults::Earlier::none,
                                            definition_.has_effects ? gone_.get() : nullptr);
  answers_ = std::make_unique<SavedAnswers>(store, name, resumes, *gone_);
  Changes changes{header(false)};
  if (!resumes) {
    changes.insert(changes.end(), {KeyRange::named(RowKind::batch_results, name), SavedAnswers::all_rows(name),
                                   KeyRange::named(RowKind::batch_gone, name)});
  }
  store.write(std::move(changes));
  return !resume && bytes && !saved.at(finished_at).as<bool>()
             ? "an unfinished batch of this workflow is replaced; --resume would have gone on with it"
             : "";
}

// With effects, equal records must each be run, so every repetition gets a key of its own.
RecordKey SavedBatch::key_of_occurrence(const RecordKey& content) {
  const std::int64_t before = occurrences_->count(content);
  return before == 0 ? content : key_of(content.bytes(), static_cast<std::uint64_t>(before));
}

std::size_t SavedBatch::identify(Chunk& chunk, const RecordFormat& format, const RecordLayout& layout) {
  if (!needs_keys_in_order()) return chunk.records.size();
  constexpr std::size_t most_saved_bytes = std::size_t{4} << 20U;
  std::size_t saved_bytes = 0;
  std::size_t count = 0;
  for (; count < chunk.records.size() && saved_bytes < most_saved_bytes; ++count) {
    InputRecord& record = chunk.records[count];
    record.key = definition_.has_effects ? key_of_occurrence(key_of_inputs(record, format, layout))
                                         : content_key(record, nullptr, seed_);
    if (has_old_keys_)
      record.old_key = &chunk.texts.emplace_back(key_of_occurrence(content_key(record, &format, seed_)).bytes());
    std::optional<std::string> output = results_->find(record);
    if (!output) continue;
    saved_bytes += output->size();
    record.saved = chunk.texts.emplace_back(std::move(*output));
  }
  return count;
}

void SavedBatch::add_result(std::string& block, const InputRecord& record,
                            std::optional<std::string_view> output) const {
  put_log_entry(block, needs_keys_in_order() ? record.key : content_key(record, nullptr, seed_), output);
}

void SavedBatch::save_results(std::string_view block) {
  if (!block.empty()) results_->append(block);
  constexpr std::size_t bytes_always_saved = std::size_t{2} << 20U;
  bytes_saved_ += block.size();
  if (bytes_saved_ > bytes_always_saved && !definition_.saves_every_result && !definition_.has_effects)
    wants_cheap_results_.store(false, std::memory_order_relaxed);  // Relaxed: see wants_cheap_results().
}

void SavedBatch::distrust(const std::string& source) {
  results_->discard_this_run();
  answers_->discard_this_run(source);
}

// Writes commit in order, so what is moved to the gone entries is there before its old place is erased.
void SavedBatch::finish(bool all_succeeded) {
  Changes changes;
  const bool has_moved_results = results_->finish(changes);
  const bool has_moved_answers = answers_->finish(all_succeeded, changes);
  has_old_keys_ = has_old_keys_ && (has_moved_results || has_moved_answers || gone_->has_earlier());
  changes.emplace_back(header(true));
  store_->commit(std::move(changes));
}

}  // namespace cellflow::detail
