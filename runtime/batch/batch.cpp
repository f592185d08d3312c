#include "runtime/batch/batch.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "runtime/batch/record_items.hpp"
#include "runtime/batch/record_runs.hpp"
#include "runtime/host/runtime_access.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

class Batch::StreamChunk final : public RecordItems {
 public:
  StreamChunk(Batch& batch, std::shared_ptr<Chunk> chunk) noexcept : batch_(batch), chunk_(std::move(chunk)) {}

  void split() override { InputChain::split(*chunk_); }

  std::unique_ptr<ItemChunk> admit() override {
    std::shared_ptr<Chunk> rest = batch_.admit(chunk_);
    return rest ? std::make_unique<StreamChunk>(batch_, std::move(rest)) : nullptr;
  }

  std::size_t bytes() const noexcept override { return chunk_->size_in_memory(); }

  std::unique_ptr<ResultBlock> start_results(std::size_t first) const override {
    return batch_.output_.start_block(chunk_, first);
  }

 private:
  std::span<const InputRecord> records() const noexcept override { return chunk_->records; }

  Batch& batch_;
  const std::shared_ptr<Chunk> chunk_;
};

Batch::Batch(std::shared_ptr<const WorkflowSpec> spec, Map params, const Functions& functions, BatchOptions options,
             BatchReport report)
    : spec_(std::move(spec)),
      params_(std::move(params)),
      options_(std::move(options)),
      report_(std::move(report)),
      saved_(options_.saves ? std::make_shared<SavedBatch>() : nullptr),
      plan_(make_plan(functions)),
      reader_(options_.input_files, options_.input, spec_->layout, needs_columns()),
      kept_columns_(keep_columns()),
      output_(spec_->name, options_, *plan_.results, reader_, saved_.get(), report_) {
  report_notes();
  if (plan_.caching != Caching::none && !saved_)
    note("without --db nothing is cached, and equal requests are made once only while in flight");
}

BatchPlan Batch::make_plan(const Functions& functions) {
  if (spec_->has_state() && options_.spreads)
    throw Error(
        "a workflow with a memory, a session, a pause or a sleep cannot run over MPI; --shard keeps each "
        "session's records together");
  ResultFormat result_format{
      .destinations = options_.destinations, .raw_csv = options_.raw_csv, .is_saved = options_.saves};
  if (saved_) result_format.tiles_are_saved = [this] { return saved_->wants_cheap_results(); };
  BatchPlan plan =
      BatchPlan::make(*spec_, params_, functions,
                      {.finish = [this] { finish(); },
                       .run_records = [this](const std::stop_token& stop) { run_records(stop); },
                       .saved_calls = saved_,
                       .skips = options_.resumes || options_.spreads,
                       .result_format = std::move(result_format),
                       .threads = options_.threads,
                       .call_events = CallEvents{.note = [this](const std::string& text) { note(text); },
                                                 .fault = [this](const CallFault& fault) { note_fault(fault); }},
                       .max_failures = options_.max_failures,
                       .mocks = options_.mocks});
  std::ranges::for_each(plan.warnings, report_);
  return plan;
}

void Batch::report_notes() { std::ranges::for_each(reader_.take_notes(), report_); }

// A column that is kept in Parquet needs the type that it has in the input.
bool Batch::needs_columns() const noexcept {
  const auto is_parquet = [](const Destination& destination) { return destination.format == OutputFormat::parquet; };
  return plan_.results->needs_columns() ||
         (!spec_->layout.needed_keys.empty() && std::ranges::any_of(options_.destinations, is_parquet));
}

// Saved results and shards know a record by its content, a reject shows it, and MPI sends it.
bool Batch::needs_whole_records() const noexcept {
  return spec_->uses_whole_record || !plan_.results->keeps_all_only_in_parquet() || options_.saves ||
         spec_->has_state() || options_.shard.count != 1 || !options_.rejects.empty() || options_.spreads;
}

std::vector<std::string> Batch::keep_columns() {
  std::vector<std::string> names = names_of(reader_.columns());
  plan_.results->keep_columns(names);
  if (!needs_whole_records() && reader_.leave_kept_columns()) plan_.results->leave_kept_columns();
  return names;
}

void Batch::open_store(CheckpointStore& store) {
  Map traits = spec_->traits;
  for (const auto& [name, value] : params_) traits.set("the param " + in_quotes(name), Map{{"value", value.to_json()}});
  std::string result_form = plan_.results->saved_form();
  for (const InputChain::KnownColumn& column : reader_.columns()) result_form += column.parquet_type;
  for (std::size_t i = 0; i < plan_.results->destination_count() && spec_->has_state(); ++i)
    result_form += Value::of(plan_.results->writer(i).columns()).to_json();
  SavedBatch::Definition definition{.workflow = spec_->name,
                                    .file = std::filesystem::absolute(spec_->files[0]).lexically_normal(),
                                    .traits = std::move(traits),
                                    .has_effects = plan_.has_effects,
                                    .saves_every_result = options_.saves_every_result,
                                    .result_form = std::move(result_form),
                                    .uses_place = spec_->uses_place,
                                    .layout = digest_of_inputs(spec_->layout),
                                    .call_nodes = {},
                                    .scripts = spec_->scripts,
                                    .cached_nodes = plan_.calls->cached_nodes,
                                    .caches_programs = plan_.caching == Caching::programs,
                                    .has_state = spec_->has_state()};
  for (const auto& entry : plan_.calls->ledger) definition.call_nodes.insert(digest(std::string_view(entry.first)));
  for (const std::string& text : saved_->open(store, std::move(definition), if_saved())) note(text);
}

SavedBatch::IfSaved Batch::if_saved() const noexcept {
  using IfSaved = SavedBatch::IfSaved;
  if (options_.resumes) return options_.allows_changes ? IfSaved::resume_with_changes : IfSaved::resume;
  return options_.limit != 0 ? IfSaved::leave_alone : IfSaved::replace;
}

RunHandle Batch::start(Runtime& runtime) {
  if (saved_) open_store(RuntimeAccess::checkpoint_store(runtime));
  RunOptions options = options_.run;
  options.stop_token = stop_at_fault_.get_token();
  if (!plan_.record_plan) return runtime.submit(plan_.plan, {{"records", ChunkInput{this}}}, options);
  runtime_ = &runtime;
  RuntimeAccess::leave_resuming_to_caller(runtime);
  return runtime.submit(plan_.plan, {}, options);
}

void Batch::run_records(const std::stop_token& stop) {
  RecordRuns runs(*runtime_, *spec_, plan_, options_, output_, saved_.get());
  runs.run([this](const std::stop_token& stop_reading) { return next_chunk(stop_reading); },
           [this](const std::string& text) { note(text); }, stop);
}

bool Batch::is_in_shard(const InputRecord& record) const {
  const std::optional<std::string> session =
      spec_->session ? RecordRuns::session_of(record, *plan_.record_plan, spec_->layout) : std::nullopt;
  return session ? options_.shard.has_session(*session) : options_.shard.has(record, plan_.has_effects);
}

void Batch::note_fault(const CallFault& fault) {
  {
    const std::lock_guard lock(fault_mutex_);
    if (fault_.empty()) fault_ = fault.message;
    if (fault_ == fault.message && spec_->has_state() && !fault.distrusted_source.empty())
      fault_ += ". In a workflow with memory or pauses, the records that have used its answers cannot be undone";
  }
  stop_at_fault_.request_stop();
  try {
    if (saved_ && !fault.distrusted_source.empty()) saved_->distrust(fault.distrusted_source);
  } catch (const TraceError&) {  // NOLINT(bugprone-empty-catch): a store that has failed reports that when it is closed
  }
}

void Batch::end_programs() {
  plan_.calls->supervisor.wait_for_programs();
  const std::lock_guard lock(fault_mutex_);
  if (!fault_.empty()) throw Error(fault_);
}

// A read that has run ahead of the limit may be waiting for a pipe, so reaching the limit stops it.
std::unique_ptr<Chunk> Batch::read_chunk(const std::stop_token& stop) {
  if (options_.limit == 0) return reader_.read(stop);
  std::stop_source either = make_stop_source();
  const auto forward = [&either] { either.request_stop(); };
  const std::stop_callback on_stop(stop, forward);
  const std::stop_callback on_limit(at_limit_.get_token(), forward);
  return either.stop_requested() ? nullptr : reader_.read(either.get_token());
}

void Batch::apply_limit(Chunk& chunk) {
  if (options_.limit == 0) return;
  chunk.records.resize(std::min<std::uint64_t>(chunk.records.size(), options_.limit - admitted_));
  admitted_ += chunk.records.size();
  if (admitted_ == options_.limit) at_limit_.request_stop();
}

std::unique_ptr<ItemChunk> Batch::read(const std::stop_token& stop) {
  std::unique_ptr<Chunk> chunk = read_chunk(stop);
  return chunk ? std::make_unique<StreamChunk>(*this, std::move(chunk)) : nullptr;
}

// Does what must be done in the order of the input. It returns a further chunk to admit before the next is, in two
// cases. Saved results may be large, so the records beyond a few megabytes of them are put off. And a fault in the
// input is thrown for an empty chunk, so that the records before the fault still run.
std::shared_ptr<Chunk> Batch::admit(const std::shared_ptr<Chunk>& chunk) {
  std::vector<InputRecord>& records = chunk->records;
  if (!chunk->origin && at_limit_.stop_requested()) {
    records.clear();
  } else if (!chunk->origin) {
    reader_.join(*chunk);
    report_notes();
    if (options_.shard.count != 1)
      std::erase_if(records, [&](const InputRecord& record) { return !is_in_shard(record); });
    apply_limit(*chunk);
  }
  const std::size_t identified = saved_ ? saved_->identify(*chunk, spec_->layout) : records.size();
  if (identified == records.size()) return reader_.has_fault() ? std::make_shared<Chunk>() : nullptr;
  auto rest = std::make_shared<Chunk>();
  rest->origin = chunk->origin ? chunk->origin : chunk;
  rest->records.assign(records.begin() + static_cast<std::ptrdiff_t>(identified), records.end());
  records.resize(identified);
  records.shrink_to_fit();
  return rest;
}

std::shared_ptr<const Chunk> Batch::next_chunk(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::shared_ptr<Chunk> chunk = std::move(unadmitted_);
    if (!chunk) {
      chunk = read_chunk(stop);
      if (!chunk) break;
      InputChain::split(*chunk);
    }
    unadmitted_ = admit(chunk);
    if (!chunk->records.empty()) return chunk;
  }
  return nullptr;
}

// The plan calls this from its last node, so that the run's status in the database is the status of the batch.
// A worker that is out of step may show that only as it ends, so nothing is committed before then.
void Batch::finish() {
  end_programs();
  std::ranges::for_each(reader_.last_notes(), report_);
  output_.finish(/*is_cut_short=*/options_.limit != 0);
  finished_.store(true, std::memory_order_relaxed);  // Relaxed: finished() is called only after the run has ended.
  const BatchCounts last = counts();
  if (last.failed != 0)
    throw RecordsFailed(std::to_string(last.failed) + " of " + std::to_string(last.all()) + " records failed");
}

}  // namespace cellflow::detail
