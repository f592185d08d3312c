#pragma once

#include <cellflow/options.hpp>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/durable/held_session.hpp"
#include "runtime/durable/recorder.hpp"
#include "runtime/durable/run_request.hpp"

namespace cellflow::detail {

// How a run has ended.
struct RunEnding {
  RunStatus status = RunStatus::ok;
  Value failure;  // holds a Failure, or is null if the status is ok
  Value memory;   // the last version, or the Failure that kept it from being made; null if the plan has no memory
  std::vector<Pause> pauses;
  std::optional<Time> wakes_at;
};

// Writes the start and the end of a run that is durable, or in a session, or both. It holds the turns of the run and
// of the session for as long as it lives. What happens between the start and the end is the Recorder's job.
//
// Threads: one at a time.
class Journal {
 public:
  static bool makes_durable(const PlanData& plan, const RunOptions& options) noexcept {
    return options.durable || options.queue_if_session_held || plan.can_pause;
  }
  static bool is_needed(const PlanData& plan, const RunOptions& options) noexcept {
    return makes_durable(plan, options) || (plan.memory && !options.session_id.empty());
  }

  // `resumption` is null unless the run is a resume. The constructor and prepare() throw CheckpointError if the run may
  // not go on.
  Journal(DurableStore& durable, const PlanData& plan, RunOptions options, const Resumption* resumption,
          StopState& stop);

  // See RunRequest::accept(). It does nothing unless the run is durable.
  void accept(const Inputs* inputs) {
    if (request_) request_->accept(plan_, inputs, options_);
  }

  // Joins the queues for the turns, as far as that is possible without reading the store.
  void join_queues();

  // Returns the permit that the run must wait for before it calls this again. Null means that the turns are held and
  // were added to `permits`, and that what is saved has been loaded.
  Permit* prepare(HeldPermits& permits);

  // The options that were given, completed with the ids and the memory that the run is to have.
  const RunOptions& options() const noexcept { return options_; }
  Inputs saved_inputs() const;

  // Writes the start of the run. It is called once the inputs are bound, just before the first node, and it writes
  // nothing if it throws. Returns whether the first node must wait for the commit.
  bool begin(const FrameView& main, const Labels& labels);

  // What the attempt does. The last two run no node.
  enum class Course : std::uint8_t {
    run,
    replay,         // the run had finished, and nothing is left to try again
    saved_outputs,  // the same, for a plan that saves its outputs
    stand_in_line,  // a paused run holds the session
  };
  Course course() const noexcept { return course_; }
  Map saved_outputs() const { return log().outputs().value_or(Map()); }
  std::string session_holder() const { return session_ ? session_->head().paused_run : ""; }

  CheckpointStore& store() const noexcept { return durable_.store(); }
  const RunRecord& record() const noexcept { return record_; }
  bool is_durable() const noexcept { return request_.has_value(); }
  bool is_automatic() const noexcept { return resumption_ != nullptr && resumption_->is_automatic(); }
  bool has_session() const noexcept { return !record_.session_id.empty(); }

  // Null unless the run is durable.
  Recorder* recorder() noexcept { return recorder_ ? &*recorder_ : nullptr; }

  // Null unless the run holds a session.
  SessionFirings* firings() noexcept { return session_ ? &firings_ : nullptr; }

  // Writes how the run ended, and gives `ending` its pauses and its session's memory. If it throws it has
  // written nothing, and can be called again.
  void end(RunEnding& ending, const FrameView& main);

  // Ends a request whose attempt has not begun: it was stopped, or else refused with `refusal`.
  void abandon(const std::exception_ptr& refusal) noexcept;

  // Whether the run must wait for the store to settle before it reports its end.
  bool has_written() const noexcept { return written_; }

  // Is called once the store has settled. Throws if the store has failed.
  void settle();

 private:
  // These are in journal.cpp, and lead up to the first node.
  void find_saved();
  void check_still_waits() const;
  void check_plan(RunHeader& header);
  void open_session(Turns::Turn turn);
  void check_session_is_as_left(HeldSession& session);
  void load_saved(RunHeader& header);
  void count_crashes(const Recorder& recorder);
  Map inputs_to_save(const FrameView& main) const;
  void check_same_inputs(const FrameView& main, const RunHeader& saved) const;
  RunHeader new_header(const FrameView& main, const Labels& labels);
  void note_start(Changes& changes, const RunRequest& request, const Recorder& recorder);

  // These are in journal_end.cpp.
  void end_session(HeldSession& session, RunEnding& ending, RunRecord& record, Changes& changes);
  bool advance_session(HeldSession& session, RunEnding& ending, Changes& changes);
  void end_record(const Recorder& recorder, RunEnding& ending, RunRecord& record, Changes& changes) const;
  void fail_unfinished_run(const std::string& error, Changes& changes);
  bool is_interrupted() const noexcept;
  void write(Changes changes);

  RunLog log() const { return {durable_.store(), record_.request_id}; }
  std::string subject() const;

  DurableStore& durable_;
  const PlanData& plan_;
  RunOptions options_;
  const Resumption* const resumption_;
  const StopState& stop_;
  const ManagerData* manager_;  // null if the plan has no memory
  RunRecord record_;
  std::optional<Turns::Turn> run_turn_;
  std::optional<Turns::Turn> session_turn_;  // handed to session_ once it is held
  std::optional<HeldSession> session_;
  std::unique_ptr<Permit> last_chance_;
  std::optional<RunRequest> request_;  // is set if the run is durable; it is gone before the next attempt gets the turn
  std::optional<RunHeader> saved_header_;
  Course course_ = Course::run;
  std::uint32_t crashes_ = 0;
  bool looked_up_ = false;
  bool has_record_ = false;  // whether the store had one before this attempt
  bool has_additions_ = false;
  bool written_ = false;
  bool ended_ = false;
  SessionFirings firings_;
  std::optional<Recorder> recorder_;
};

}  // namespace cellflow::detail
