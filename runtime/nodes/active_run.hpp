// What the nodes of a run see of it. The host fills it in, so nothing in this folder knows the Runtime.
#pragma once

#include <atomic>
#include <cellflow/state.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/durable/recorder.hpp"
#include "runtime/durable/session_firings.hpp"
#include "runtime/executor/task_group.hpp"
#include "runtime/graph/plan_data.hpp"
#include "runtime/nodes/event_output.hpp"
#include "runtime/requests/request_queue.hpp"
#include "runtime/threads/async_semaphore.hpp"
#include "runtime/threads/blocking_pool.hpp"
#include "runtime/threads/stop_state.hpp"
#include "runtime/threads/timers.hpp"
#include "state/cells/state_core.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {

// What streams, and the nodes that have a policy, need from the Runtime in order to wait.
//
// Threads: any number.
class WaitServices {
 public:
  virtual Timers& timers() const noexcept = 0;
  virtual BlockingPool& blocking_pool() const noexcept = 0;
  virtual std::shared_ptr<RequestQueue> request_queue(const std::shared_ptr<const Route>& route) const = 0;

  // The settings for one of this run's jobs that holds no permit of its own.
  virtual BlockingPool::Job::Settings job_settings() const noexcept = 0;

  // `index` is a position in PlanData::resources.
  virtual const std::shared_ptr<AsyncSemaphore>& resource(std::uint32_t index) const noexcept = 0;

  // Keeps the run's State and its plan alive, for an attempt that may outlive the run.
  virtual std::shared_ptr<const State> share_state() const noexcept = 0;

 protected:
  ~WaitServices() = default;
};

// Where a run's spans go, and what they hold.
struct SpanOutput {
  RunTrace& trace;
  bool with_values;
  bool only_totals;
  std::size_t max_value_bytes;
};

// Bounds the iterations that wait at once, over all of a run's maps that have no `concurrency`. Each map always has
// its first iteration, and asks here for every further one.
//
// Threads: any number. Every access is relaxed, since the count guards no data.
class WaitingIterations {
 public:
  static constexpr std::size_t most = 16'384;

  bool try_add() noexcept {
    const std::size_t count = count_.fetch_add(1, std::memory_order_relaxed) + 1;
    if (count < most) return true;
    remove();
    return false;
  }

  void remove() noexcept { count_.fetch_sub(1, std::memory_order_relaxed); }

 private:
  std::atomic<std::size_t> count_{0};
};

// It is chosen once for each run. In a plain run, calling a node's function is all there is to do. A recorded run also
// gives each node a span, a checkpoint or events.
enum class RunMode : std::uint8_t { plain, recorded };

// Threads: it is complete before the first node starts, and then every thread on the run reads it.
struct ActiveRun {
  Labels& labels() const noexcept { return StateCore::of(state).labels(); }

  // Whether the start and the end of each node are noted.
  bool watches_nodes() const noexcept { return spans != nullptr || events != nullptr; }

  // A tile has no frames to keep, and makes no spans, events or checkpoints. A pure tile can add to the nodes' totals,
  // since a row that fails, and so needs spans, leaves it.
  bool allows_tiles(TileForm form) const noexcept {
    if (form == TileForm::none || keeps_frames || recorder != nullptr || events != nullptr) return false;
    return spans == nullptr || (spans->only_totals && form == TileForm::pure);
  }

  // Each fork and each join of parallel paths goes through these. See OpenWaits.
  void fork(JoinCounter& running) const noexcept {
    running.expect_another();
    if (parking != nullptr) parking->add_flow();
  }
  bool join(JoinCounter& running) const noexcept {
    return parking == nullptr ? running.arrive() : parking->join(running);
  }

  const PlanData& plan;
  const State& state;
  TaskGroup& tasks;
  StopState& stop;  // other runs share it, unless this one waits, has policies or is saved
  const WaitServices& waits;
  WaitingIterations& waiting_iterations;
  const CallerData& caller_data;
  const std::size_t threads;
  const bool keeps_frames;
  const RunMode mode;

  // Each of these is null in a run that does not have the feature.
  const SpanOutput* spans = nullptr;
  EventOutput* events = nullptr;
  Recorder* recorder = nullptr;
  OpenWaits* parking = nullptr;
  CheckpointStore* commits_before_successors = nullptr;
  SessionFirings* firings = nullptr;
};

}  // namespace cellflow::detail
