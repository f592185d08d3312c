#include "runtime/batch/record_runs.hpp"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/host/runtime_access.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {
namespace {

List values_in(const InputRecord& record, const RecordLayout& layout) {
  if (record.problem != nullptr) throw Error(record.problem);
  List values(layout.size());
  record.source->format().read(record.text, values.data());
  values.emplace_back(record.source->name);
  values.emplace_back(static_cast<std::int64_t>(record.line));
  return values;
}

// In a batch, a context starts with the record's index.
Failure within_record(const Failure& failure, const InputRecord& record) {
  std::vector<std::uint64_t> path{record.index};
  for (const std::uint64_t index : failure.context().path()) path.push_back(index);
  return {failure.node(), Context(std::move(path)), failure.message(), nullptr, failure.kind()};
}

}  // namespace

RecordRuns::RecordRuns(Runtime& runtime, const WorkflowSpec& spec, const BatchPlan& plan, const BatchOptions& options,
                       BatchOutput& output, SavedBatch* saved)
    : runtime_(runtime),
      spec_(spec),
      plan_(plan),
      options_(options),
      output_(output),
      saved_(saved),
      store_(RuntimeAccess::checkpoint_store(runtime)) {
  if (!options.mocks || !spec.memory) return;
  Inputs fields;
  for (const auto& [name, value] : options.mocks->memory) fields.emplace_back(name, value);
  memory_of_test_ = spec.memory->manager.initial(fields);
}

std::optional<std::string> RecordRuns::session_of(const InputRecord& record, const RecordPlan& plan,
                                                  const RecordLayout& layout) {
  try {
    std::string session = plan.session_of(values_in(record, layout));
    return session.empty() ? std::nullopt : std::optional(std::move(session));
  } catch (const Error&) {
    return std::nullopt;
  }
}

RunOptions RecordRuns::options_for(const InputRecord& record, std::string session) const {
  RunOptions options = options_.run;
  options.request_id =
      saved_ != nullptr ? saved_->prefix_of_runs() + in_hexadecimal(record.key.bytes()) : std::to_string(record.index);
  options.session_id = memory_of_test_ ? "" : std::move(session);
  options.memory = memory_of_test_;
  options.stop_token = stop_runs_.get_token();
  options.durable = saved_ != nullptr || spec_.can_pause;
  return options;
}

void RecordRuns::start(Started& started) {
  const InputRecord& record = started.chunk->records[started.position];
  const RecordPlan& plan = *plan_.record_plan;
  if (record.saved) {
    started.outcome = std::string(*record.saved);
    return;
  }
  List values;
  RunOptions options;
  try {
    values = values_in(record, spec_.layout);
    if (!plan.is_kept(values)) return;
    options = options_for(record, plan.session_of(values));
  } catch (const Error& error) {
    started.outcome = Failure(spec_.name, Context{record.index}, error.what());
    return;
  }
  const std::optional<RunRecord> earlier =
      saved_ != nullptr && saved_->resumes() ? RunLog(store_, options.request_id).find_record() : std::nullopt;
  if (!earlier) {
    started.outcome = runtime_.submit(plan.plan(), plan.inputs_of(values), std::move(options));
  } else if (earlier->is_withdrawn) {
    started.outcome = Failure(spec_.name, Context{record.index}, "its run was cancelled");
  } else {
    if (earlier->status == RunStatus::failed) started.earlier_error = earlier->error;
    started.outcome =
        RuntimeAccess::resume_in_order(runtime_, plan.plan(), std::move(options), options_.allows_changes);
  }
}

// Replaces the run by its result or its failure.
void RecordRuns::wait_for_run(Started& started) {
  const InputRecord& record = started.chunk->records[started.position];
  const RunHandle run = std::get<RunHandle>(started.outcome);
  try {
    const Result result = run.get();
    store_.throw_if_failed();
    if (result.status() == RunStatus::cancelled) throw Failure(*result.error());
    if (saved_ != nullptr && result.status() == RunStatus::paused) paused_runs_.insert(run.request_id());
    if (result.ok()) {
      started.outcome = result.get<std::string>("result");
    } else {
      started.outcome = within_record(*result.error(), record);
    }
    // Without a database, nothing will resume the run.
    if (saved_ == nullptr && spec_.can_pause) {
      Changes changes;
      RunLog(store_, run.request_id()).erase(changes);
      store_.write(std::move(changes));
    }
  } catch (const SessionHeld& error) {  // Nothing of it is saved, so a resume takes it in its place in the input.
    started.outcome = Failure(spec_.name, Context{record.index}, error.what(), nullptr, Failure::Kind::paused);
  } catch (const CheckpointError& error) {
    const std::string why = "it is not tried again, since its session has changed; it had failed with ";
    started.outcome = Failure(spec_.name, Context{record.index},
                              started.earlier_error.empty() ? error.what() : why + started.earlier_error);
  } catch (const MemoryError& error) {
    started.outcome = Failure(spec_.name, Context{record.index}, std::string("its session's memory: ") + error.what());
  } catch (const InputError& error) {
    started.outcome = Failure(spec_.name, Context{record.index}, error.what());
  }
}

// Writes the results at the front of the window that are ready, and waits for more until only `most_left` are left.
void RecordRuns::write_first(std::size_t most_left, const std::stop_token& stop) {
  const auto is_ready = [&] {
    const auto* run = std::get_if<RunHandle>(&window_.front().outcome);
    return run == nullptr || run->done();
  };
  while (!window_.empty() && (window_.size() > most_left || is_ready())) {
    const std::shared_ptr<const Chunk> chunk = window_.front().chunk;
    const std::unique_ptr<ResultBlock> block = output_.start_block(chunk, window_.front().position);
    if (!is_ready()) output_.flush(stop);
    do {
      Started& first = window_.front();
      if (std::holds_alternative<RunHandle>(first.outcome)) wait_for_run(first);
      if (const auto* saved = std::get_if<std::string>(&first.outcome)) {
        block->add(saved->empty() ? Datum() : Datum::of_text(plan_.results->result_of_saved(*saved)));
      } else {
        block->add_failure(std::get<Failure>(first.outcome));
      }
      window_.pop_front();
    } while (!window_.empty() && window_.front().chunk == chunk && is_ready());
    block->write(stop);
  }
}

// An interrupted run whose record has left the input would hold its session for ever. One that waits is kept, since its
// record may come back.
void RecordRuns::end_leftover_runs(const Note& note) {
  const std::string prefix = saved_->prefix_of_runs();
  std::vector<std::string> interrupted;
  for (const SavedRequest& request : RunLog::all_requests(store_)) {
    if (!request.request_id.starts_with(prefix)) continue;
    const std::optional<RunRecord> run = RunLog(store_, request.request_id).find_record();
    if (!run || run->status != RunStatus::paused) interrupted.push_back(request.request_id);
  }
  for (const std::string& request_id : interrupted) runtime_.cancel(request_id);
  std::vector<std::string> strays;
  if (spec_.can_pause) {
    RunLog::for_each_record(store_, prefix, [&](const RunRecord& run) {
      if (!run.request_id.starts_with(prefix)) return false;
      if (run.status == RunStatus::paused && !paused_runs_.contains(run.request_id)) strays.push_back(run.request_id);
      return true;
    });
  }
  if (!strays.empty()) {
    note("waiting records that have changed or left the input, and still hold their sessions: " +
         std::to_string(strays.size()) + ". Put them back, or end each with `cellflow cancel`; the first has the id " +
         strays[0]);
  }
  if (strays.empty() && paused_runs_.empty()) saved_->note_no_run_waits();
}

void RecordRuns::run(const NextChunk& next_chunk, const Note& note, const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { std::stop_source(stop_runs_).request_stop(); });
  // Records that run beyond the failure at which the batch stops have their effects all the same.
  const std::size_t window = (options_.max_failures != 0 ? options_.threads : 2048) + (2 * plan_.load.records);
  while (const std::shared_ptr<const Chunk> chunk = next_chunk(stop)) {
    for (std::size_t position = 0; position < chunk->records.size() && !stop.stop_requested(); ++position) {
      start(window_.emplace_back(Started{.chunk = chunk, .position = position, .outcome = ""}));
      if (window_.size() >= window) write_first(window - 1, stop);
    }
    if (chunk->next_is_ready) continue;
    write_first(0, stop);
    output_.flush(stop);
  }
  write_first(0, stop);
  if (stop.stop_requested()) throw Error("stopped");
  if (saved_ != nullptr && options_.limit == 0) end_leftover_runs(note);
}

}  // namespace cellflow::detail
