#include "runtime/batch/saved_batch.hpp"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

SavedResults::Earlier earlier_results(const BatchHeader& saved) {
  const bool is_tidied = saved.is_finished && !saved.is_of_first_release;
  return saved.runs == 1 || is_tidied ? SavedResults::Earlier::in_order : SavedResults::Earlier::any;
}

std::string note_on_replacing(const BatchHeader& saved, bool has_answers) {
  if (!saved.is_finished)
    return "an unfinished batch of this workflow is replaced; --resume would have gone on with it";
  if (!has_answers) return "";
  return "the saved batch of this workflow is replaced, so its calls are made again unless they are cached; --resume "
         "would have kept their answers";
}

}  // namespace

void SavedBatch::check_not_renamed() const {
  const KeyRange all = KeyRange::names_from(RowKind::batch, "");
  for (const Row& row : store_->read(all, SIZE_MAX, CheckpointStore::Order::ascending)) {
    if (BatchHeader::decode(row.data).file != definition_.file) continue;
    throw CheckpointError("cannot resume, since the workflow has changed its name from " + in_quotes(row.key.name) +
                          " to " + in_quotes(definition_.workflow) +
                          ". Undo that, or run without --resume to start again");
  }
}

std::string SavedBatch::note_on_other_form(const BatchHeader& saved) {
  if (saved.result_form == definition_.result_form) return "";
  if (!header_.keeps_all_calls)
    throw CheckpointError("cannot resume into Parquet, since an older cellflow began this batch; write JSON or CSV");
  has_outdated_results_ = true;
  return std::string("the last run wrote other results, formats or columns. Every record is worked out again") +
         (definition_.has_effects ? ", from the answers that are saved" : "");
}

// A record that has finished may have changed its session, so it is never worked out again.
std::string SavedBatch::go_on_with_state(const BatchHeader& saved, bool allows_changes) {
  const std::string changes = saved.changes_to(definition_.traits);
  header_.runs = saved.runs + 1;
  if (!changes.empty() && !allows_changes) {
    throw CheckpointError("cannot resume, since " + changes +
                          ". Undo that, or add --allow-changes to use the new workflow for the unfinished records");
  }
  if (saved.result_form != definition_.result_form) {
    throw CheckpointError(
        "cannot resume with other results, formats or columns than the last run's, since the finished records of a "
        "workflow with memory or pauses are not worked out again. Undo that; without --resume, every record would be "
        "applied to its session again");
  }
  return changes.empty() ? "" : changes + ". The finished records keep their results";
}

void SavedBatch::check_may_replace(IfSaved if_saved) const {
  if (has_open_runs()) {
    throw CheckpointError("the saved batch of " + in_quotes(definition_.workflow) +
                          " is unfinished, and starting again could apply its records twice. Add --resume; `cellflow "
                          "pauses` lists the records that wait");
  }
  if (definition_.has_state && if_saved == IfSaved::leave_alone)
    throw CheckpointError("a trial with --limit would change the saved sessions; leave out --db, or add --resume");
}

// Returns a note for the user, or an empty string.
std::string SavedBatch::go_on_from(const BatchHeader& saved, bool allows_changes) {
  const std::string changes = saved.changes_to(definition_.traits);
  header_.runs = saved.runs + 1;
  header_.has_old_keys = definition_.has_effects && saved.has_old_keys;
  header_.keeps_all_calls = saved.keeps_all_calls || !saved.has_calls();
  header_.has_changed = saved.has_changed || !changes.empty();
  if (changes.empty() && !(allows_changes && header_.keeps_all_calls)) return note_on_other_form(saved);
  const std::string refusal = "cannot resume, since " + changes + ". Undo that, or run without --resume to start again";
  if (!header_.keeps_all_calls) {
    throw CheckpointError(refusal + ". (An older cellflow began this batch, and did not keep the answers that " +
                          "--allow-changes needs.)");
  }
  if (!allows_changes)
    throw CheckpointError(refusal + ", or add --allow-changes to repeat only the calls whose request has changed");
  has_outdated_results_ = true;
  return (changes.empty() ? "nothing has changed" : changes) + ". Every record is worked out again" +
         (definition_.has_effects ? ", and a call is repeated only if its request has changed" : "");
}

// An answer is known by its request, which does not show what a program does with it.
std::vector<std::string> SavedBatch::notes_on_unseen_changes(const BatchHeader& saved) const {
  std::vector<std::string> notes;
  std::error_code ignored;
  if (definition_.caches_programs && std::filesystem::exists(saved.file, ignored) &&
      !std::filesystem::equivalent(saved.file, definition_.file, ignored)) {
    notes.push_back(saved.file + " has the same name, " + in_quotes(definition_.workflow) +
                    ", so the two share their cached answers; if they differ, give this workflow a name of its own");
  }
  for (const std::string& node : header_.runs != 1 ? saved.cached_nodes : std::vector<std::string>()) {
    const bool is_still_there = definition_.call_nodes.contains(digest(std::string_view(node)));
    if (is_still_there && std::ranges::count(definition_.cached_nodes, node) == 0)
      notes.push_back("the node " + node +
                      " no longer has \"cache\", where its answers are, so its calls are made again");
  }
  if (header_.runs == 1 && !definition_.caches_programs) return notes;
  for (const auto& [script, content] : definition_.scripts) {
    const Value* before = saved.scripts.find(script);
    if (before == nullptr || *before == content) continue;
    notes.push_back(script + " has changed since the last run, and its saved or cached answers are still used. To " +
                    "call it again, give the node a new \"cache: {version: ...}\"");
  }
  return notes;
}

// Returns a note for the user, or an empty string.
std::string SavedBatch::deal_with_saved(const BatchHeader& saved, IfSaved if_saved) {
  if (if_saved == IfSaved::resume || if_saved == IfSaved::resume_with_changes) {
    const bool allows_changes = if_saved == IfSaved::resume_with_changes;
    if (definition_.has_state || has_open_runs()) return go_on_with_state(saved, allows_changes);
    return go_on_from(saved, allows_changes);
  }
  check_may_replace(if_saved);
  if (if_saved == IfSaved::replace) {
    const KeyRange answers = rows_of_all_sources(RowKind::batch_calls, definition_.workflow);
    return note_on_replacing(saved, !store_->read(answers, 1, CheckpointStore::Order::ascending).empty());
  }
  stand_in_ = make_memory_store();
  store_ = stand_in_.get();
  return "the saved batch of this workflow is left as it is, so this run saves only its trace and cached answers";
}

std::vector<std::string> SavedBatch::open(CheckpointStore& store, Definition definition, IfSaved if_saved) {
  database_ = &store;
  store_ = &store;
  definition_ = std::move(definition);
  const std::string& name = definition_.workflow;
  cache_ = std::make_unique<AnswerCache>(store, name);
  header_ = {.traits = definition_.traits,
             .file = definition_.file,
             .runs = 1,
             .scripts = definition_.scripts,
             .cached_nodes = definition_.cached_nodes,
             .result_form = definition_.result_form};

  const bool wants_to_resume = if_saved == IfSaved::resume || if_saved == IfSaved::resume_with_changes;
  const KeyRange all_answers = rows_of_all_sources(RowKind::batch_calls, name);
  const std::optional<std::string> bytes = store.find({RowKind::batch, name});
  const BatchHeader saved = bytes ? BatchHeader::decode(*bytes) : BatchHeader();
  const bool keeps_generation = !definition_.has_state || (bytes && wants_to_resume);
  header_.generation = saved.generation + (keeps_generation ? 0 : 1);
  if (!bytes && wants_to_resume) check_not_renamed();
  const std::string note = bytes ? deal_with_saved(saved, if_saved) : "";

  const bool resumes = this->resumes();
  const bool keeps_results = resumes && !has_outdated_results_;
  gone_ = std::make_unique<GoneEntries>(*store_, name, resumes);
  if (has_outdated_results_) gone_->erase_results();
  results_ = std::make_unique<SavedResults>(*store_, name,
                                            keeps_results ? earlier_results(saved) : SavedResults::Earlier::none,
                                            definition_.has_effects ? gone_.get() : nullptr);
  const EarlierAnswers::Today today{
      .layout = definition_.layout, .nodes = definition_.call_nodes, .has_changed = header_.has_changed};
  answers_ = std::make_unique<SavedAnswers>(*store_, SavedAnswers::Settings{name, header_.runs, today}, *gone_);
  const bool caches_every_call = definition_.cached_nodes.size() == definition_.call_nodes.size();
  const bool has_counted =
      (resumes && saved.counts_occurrences) || answers_->has_earlier_logs() || header_.has_old_keys;
  header_.counts_occurrences = definition_.has_effects && (!caches_every_call || has_counted || definition_.has_state);
  if (header_.counts_occurrences) occurrences_ = std::make_unique<OccurrenceCounter>();
  Changes changes{header_row()};
  if (definition_.has_state) changes.emplace_back(Row{open_mark(), ""});
  if (!keeps_results) changes.emplace_back(KeyRange::named(RowKind::batch_results, name));
  if (!resumes) changes.insert(changes.end(), {all_answers, KeyRange::named(RowKind::batch_gone, name)});
  store_->write(std::move(changes));
  std::vector<std::string> notes = notes_on_unseen_changes(saved);
  if (!note.empty()) notes.insert(notes.begin(), note);
  return notes;
}

// Equal records must each make their calls, so every repetition gets a key of its own. If every call is cached, they
// share their answers anyway.
RecordKey SavedBatch::key_of_occurrence(const RecordKey& content) {
  const std::int64_t before = occurrences_ ? occurrences_->count(content) : 0;
  if (before == 0) return content;
  const RecordKey own = key_of(content.bytes(), static_cast<std::uint64_t>(before));
  occurrences_->count(own);  // finish() asks which keys are in the input.
  return own;
}

// A record that has moved keeps the answers of its calls, even if its result has to be worked out again.
RecordKey SavedBatch::key_of_result(const InputRecord& record) const {
  const RecordKey key =
      needs_keys_in_order() ? record.key : content_key(record, false, record.source->known->text_seed);
  if (!definition_.uses_place) return key;
  return key_of(std::string(key.bytes()) + record.source->name, record.line);
}

std::size_t SavedBatch::identify(Chunk& chunk, const RecordLayout& layout) {
  if (!needs_keys_in_order()) return chunk.records.size();
  constexpr std::size_t most_saved_bytes = std::size_t{4} << 20U;
  std::size_t saved_bytes = 0;
  std::size_t count = 0;
  for (; count < chunk.records.size() && saved_bytes < most_saved_bytes; ++count) {
    InputRecord& record = chunk.records[count];
    record.key = definition_.has_effects ? key_of_occurrence(key_of_inputs(record, layout))
                                         : content_key(record, false, record.source->known->text_seed);
    if (header_.has_old_keys)
      record.old_key = &chunk.texts.emplace_back(
          key_of_occurrence(content_key(record, true, record.source->known->decoded_seed)).bytes());
    InputRecord as_saved = record;
    as_saved.key = key_of_result(record);
    std::optional<std::string> output = results_->find(as_saved);
    if (!output) continue;
    saved_bytes += output->size();
    record.saved = chunk.texts.emplace_back(std::move(*output));
  }
  return count;
}

void SavedBatch::add_result(std::string& block, const InputRecord& record,
                            std::optional<std::string_view> output) const {
  put_log_entry(block, key_of_result(record), output);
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
  cache_->discard_this_run(source);
}

// Writes commit in order, so what is moved to the gone entries is there before its old place is erased.
void SavedBatch::finish(bool has_seen_all) {
  if (!has_seen_all) {
    database_->wait_until_committed();
    return;
  }
  Changes changes;
  bool has_moved = results_->finish(changes);
  if (occurrences_) {
    const bool may_have_lost_records = !changes.empty() || has_outdated_results_ || header_.has_old_keys;
    const auto is_in_input = [this](const RecordKey& record) { return occurrences_->has(record); };
    if (answers_->finish(is_in_input, may_have_lost_records, changes)) has_moved = true;
  }
  header_.has_old_keys = header_.has_old_keys && (has_moved || gone_->has_earlier());
  header_.is_finished = true;
  if (!has_waiting_runs_) changes.emplace_back(Row{open_mark(), prefix_of_runs()});
  changes.emplace_back(header_row());
  store_->commit(std::move(changes));
}

}  // namespace cellflow::detail
