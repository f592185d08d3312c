#include "runtime/batch/batch.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "runtime/host/runtime_access.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr std::uint64_t failures_reported = 5;

bool has_extension(const std::string& path, std::string_view extension) {
  std::string name = path;
  std::ranges::transform(name, name.begin(), lower_case);
  return name.ends_with(extension);
}

std::optional<CsvStyle> csv_style(const BatchOptions& options) {
  if (has_extension(options.output, ".csv")) return CsvStyle{',', options.raw_csv};
  if (has_extension(options.output, ".tsv")) return CsvStyle{'\t', options.raw_csv};
  return std::nullopt;
}

}  // namespace

Batch::Batch(std::shared_ptr<const WorkflowSpec> spec, Map params, const Functions& functions, BatchOptions options,
             Report report)
    : spec_(std::move(spec)),
      params_(std::move(params)),
      options_(std::move(options)),
      report_(std::move(report)),
      csv_(csv_style(options_)),
      as_array_(has_extension(options_.output, ".json")),
      saved_(options_.saves ? std::make_shared<SavedBatch>() : nullptr),
      plan_(make_plan(functions)),
      reader_(options_.input, spec_->layout),
      output_(options_.output) {
  if (!options_.rejects.empty()) rejects_.emplace(options_.rejects);
  report_notes();
  if (!csv_) return;
  List names;
  for (const Assignment& output : spec_->outputs) names.emplace_back(output.name.text);
  append_csv_row(output_text_, names, *csv_);
  output_text_ += '\n';
}

BatchPlan Batch::make_plan(const Functions& functions) {
  BatchPlan plan = BatchPlan::make(
      *spec_, params_, functions,
      {.read = [this](std::string_view record, Value* values) { reader_.format().read(record, values); },
       .finish = [this] { finish(); },
       .saved_calls = saved_,
       .skips = options_.resumes || options_.spreads,
       .csv = csv_,
       .threads = options_.threads});
  std::ranges::for_each(plan.warnings, report_);
  return plan;
}

void Batch::report_notes() {
  for (const std::string& note : reader_.take_notes()) report_(reader_.name() + ": note: " + note);
}

void Batch::open_store(CheckpointStore& store) {
  Map traits = spec_->traits;
  for (const auto& [name, value] : params_) traits.set("the param " + in_quotes(name), Map{{"value", value.to_json()}});
  SavedBatch::Definition definition{.workflow = spec_->name,
                                    .file = std::filesystem::absolute(spec_->files[0]).lexically_normal(),
                                    .traits = std::move(traits),
                                    .has_effects = plan_.has_effects,
                                    .record_context = reader_.format().context(plan_.has_effects)};
  const std::string note = saved_->open(store, std::move(definition), options_.resumes);
  if (!note.empty()) report_("note: " + note);
}

RunHandle Batch::start(Runtime& runtime) {
  if (saved_) open_store(RuntimeAccess::checkpoint_store(runtime));
  const auto source =
      Source<InputRecord>::batches([this](std::size_t most, const std::stop_token& stop) { return give(most, stop); });
  const auto sink =
      Sink<Outcome<Value>>::batches([this](const auto& results, const std::stop_token& stop) { take(results, stop); });
  return runtime.submit(plan_.plan, {{"records", source}, {"results", sink}}, options_.run);
}

std::vector<InputRecord> Batch::give(std::size_t most, const std::stop_token& stop) {
  while (ungiven_.empty()) {
    std::unique_ptr<Chunk> chunk = chunks_.wait_for_room(stop) ? reader_.next(stop) : nullptr;
    report_notes();
    if (!chunk) return {};
    const RecordFormat* decoder = plan_.has_effects ? &reader_.format() : nullptr;
    if (options_.shard.count != 1)
      std::erase_if(chunk->records, [&](const InputRecord& record) { return !options_.shard.has(record, decoder); });
    if (chunk->records.empty() && stop.stop_requested()) return {};
    if (chunk->records.empty()) continue;
    if (saved_) saved_->identify(*chunk, reader_.format());
    ungiven_ = chunks_.add(std::move(chunk)).records;
  }
  const std::span<const InputRecord> given = ungiven_.first(std::min(most, ungiven_.size()));
  ungiven_ = ungiven_.subspan(given.size());
  return {given.begin(), given.end()};
}

void Batch::take_success(const InputRecord& record, const Value& result, Counts& counts) {
  if (result.is_null()) {
    ++counts.dropped;
  } else {
    ++counts.succeeded;
  }
  if (record.saved) ++counts.resumed;
  const std::string_view text = result.is_null() ? "" : result.as_string();
  const std::size_t json_size = csv_ ? text.find('\n') : text.size();
  if (saved_ && !record.saved) SavedBatch::add_result(saved_block_, record.key, text.substr(0, json_size));
  if (result.is_null()) return;
  if (as_array_) output_text_ += counts.succeeded == 1 ? "[\n" : ",\n";
  output_text_ += csv_ ? text.substr(json_size + 1) : text;
  if (!as_array_) output_text_ += '\n';
}

void Batch::take_failure(const InputRecord& record, const Failure& failure, Counts& counts) {
  ++counts.failed;
  if (counts.failed <= failures_reported) {
    report_((record.line == 0 ? "" : reader_.name() + ':' + std::to_string(record.line) + ": ") + failure.what());
  } else if (counts.failed == failures_reported + 1) {
    report_("more records have failed; " +
            (rejects_ && !options_.observer ? "all are in " + options_.rejects : "--rejects FILE lists them all"));
  }
  if (saved_) SavedBatch::add_result(saved_block_, record.key, std::nullopt);
  if (!rejects_) return;
  Value whole = record.text;
  try {
    if (record.problem == nullptr) whole = reader_.format().whole(record.text);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a malformed record is given as its text
  }
  JsonWriter(rejects_text_)
      .value(Map{{"line", record.line == 0 ? Value() : Value(record.line)},
                 {"node", failure.node()},
                 {"context", failure.context().to_string()},
                 {"error", failure.message()},
                 {"record", std::move(whole)}});
  rejects_text_ += '\n';
}

void Batch::take(const std::vector<Outcome<Value>>& results, const std::stop_token& stop) {
  Counts now = counts();
  const auto too_many = [&] { return options_.max_failures != 0 && now.failed == options_.max_failures; };
  for (const Outcome<Value>& result : results) {
    if (too_many()) break;
    if (result.ok()) {
      take_success(chunks_.front(), result.value(), now);
    } else {
      take_failure(chunks_.front(), *result.error(), now);
    }
    chunks_.pop();
  }
  {
    const std::lock_guard lock(counts_mutex_);
    counts_ = now;
  }
  write_out(stop);
  if (!too_many()) return;
  if (rejects_) rejects_->commit();
  throw RecordsFailed("stopped at failure " + std::to_string(now.failed) + ", as --max-failures asks");
}

void Batch::write_out(const std::stop_token& stop) {
  if (saved_) saved_->save_results(saved_block_);
  if (rejects_) rejects_->write(rejects_text_, stop);
  output_.write(output_text_, stop);
  if (options_.observer) options_.observer(output_text_, rejects_text_);
  for (std::string* text : {&saved_block_, &rejects_text_, &output_text_}) text->clear();
}

// The plan calls this from its last node, so that the run's status in the database is the status of the batch.
void Batch::finish() {
  const Counts last = counts();
  for (const std::string& note : reader_.format().last_notes()) report_(reader_.name() + ": note: " + note);
  if (as_array_) output_text_ += last.succeeded == 0 ? "[]\n" : "\n]\n";
  write_out({});
  if (saved_) saved_->finish(last.failed == 0);
  if (rejects_) rejects_->commit();
  output_.commit();
  finished_.store(true, std::memory_order_relaxed);  // Relaxed: finished() is called only after the run has ended.
  if (last.failed != 0)
    throw RecordsFailed(std::to_string(last.failed) + " of " + std::to_string(last.all()) + " records failed");
}

Batch::Counts Batch::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

}  // namespace cellflow::detail
