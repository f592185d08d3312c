#include "runtime/serve/served_workflow.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/batch/answer_cache.hpp"

namespace cellflow::detail {
namespace {

// The answers of the nodes that have `cache`. Those of other nodes are in the checkpoints of their runs.
class ServedCache final : public SavedCalls {
 public:
  ServedCache(std::string workflow, std::function<CheckpointStore&()> store) noexcept
      : workflow_(std::move(workflow)), store_(std::move(store)) {}

  std::optional<std::string> find(const std::string& /*source*/, const CallKey& /*key*/) override {
    return std::nullopt;
  }
  void add(const std::string& /*source*/, const CallKey& /*key*/, std::string_view /*answer*/) override {}

  std::optional<std::string> find_cached(const RecordKey& request, std::chrono::nanoseconds oldest) override {
    return cache()->find(request, oldest);
  }
  void add_cached(const std::string& source, const RecordKey& request, std::string_view answer) override {
    cache()->add(source, request, answer);
  }

  void distrust(const std::string& source) { cache()->discard_this_run(source); }

 private:
  // The Runtime has a new store after a failure of the disk.
  std::shared_ptr<AnswerCache> cache() {
    CheckpointStore& store = store_();
    const std::lock_guard lock(mutex_);
    if (std::exchange(store_of_cache_, &store) != &store) cache_ = std::make_shared<AnswerCache>(store, workflow_);
    return cache_;
  }

  const std::string workflow_;
  const std::function<CheckpointStore&()> store_;
  std::mutex mutex_;
  const CheckpointStore* store_of_cache_ = nullptr;
  std::shared_ptr<AnswerCache> cache_;
};

}  // namespace

ServedWorkflow ServedWorkflow::make(const Flow& flow, std::size_t threads, std::function<CheckpointStore&()> store,
                                    const std::function<void(const std::string& line)>& say) {
  const WorkflowSpec& spec = *flow.spec;
  check_gives_one_map(spec, "a workflow that is served");
  const auto cache = std::make_shared<ServedCache>(spec.name, std::move(store));
  const auto on_fault = [say, cache](const CallFault& fault) {
    say("cellflow: " + fault.message);
    try {
      if (!fault.distrusted_source.empty()) cache->distrust(fault.distrusted_source);
    } catch (const TraceError&) {  // NOLINT(bugprone-empty-catch): the writer has reported its failure
    }
  };
  const CallEvents events{.note = [say](const std::string& text) { say("note: " + text); }, .fault = on_fault};
  ValueGraph graph(spec.name);
  Lowering lowering(graph, flow.functions, {.events = events, .threads = threads});
  lowering.save_calls(cache, std::nullopt);
  auto plan = std::make_shared<const RecordPlan>(spec, graph, lowering,
                                                 RecordPlan::Settings{.params = flow.params, .saves_outputs = true});
  std::ranges::for_each(lowering.warnings(), say);
  if (!spec.results.empty()) say("note: " + spec.files[0] + ": a server gives only its outputs, and not its results");
  std::string version = plan->plan().version();
  return {std::move(plan), std::move(version), lowering.call_services(), lowering.load(threads)};
}

}  // namespace cellflow::detail
