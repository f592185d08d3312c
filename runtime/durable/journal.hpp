#pragma once

#include <cellflow/options.hpp>
#include <optional>
#include <vector>

#include "runtime/durable/held_session.hpp"
#include "runtime/durable/recorder.hpp"

namespace cellflow::detail {

// How a run has ended.
struct RunEnding {
  RunStatus status = RunStatus::ok;
  Value failure;  // holds a Failure, or is null if the status is ok
  Value memory;   // the last version, or the Failure that kept it from being made; null if the plan has no memory
  std::vector<Pause> pauses;
};

// Writes the start and the end of a run that is durable, or in a session, or both. It holds the turns of the run and
// of the session for as long as it lives. What happens between the start and the end is the Recorder's job.
//
// Threads: one at a time.
class Journal {
 public:
  static bool is_needed(const PlanData& plan, const RunOptions& options) noexcept {
    return options.durable || plan.can_pause || (plan.memory && !options.session_id.empty());
  }

  // `answers` is null unless the run is a resume. The constructor and prepare() throw CheckpointError if the run may
  // not go on.
  Journal(DurableStore& durable, const PlanData& plan, RunOptions options, const std::vector<Answer>* answers);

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

  bool is_durable() const noexcept { return is_durable_; }
  bool has_session() const noexcept { return !record_.session_id.empty(); }

  // Null unless the run is durable.
  Recorder* recorder() noexcept { return recorder_ ? &*recorder_ : nullptr; }

  // Null unless the run holds a session.
  SessionFirings* firings() noexcept { return session_ ? &firings_ : nullptr; }

  // Writes how the run ended, and gives `ending` its pauses and its session's memory. If it throws it has
  // written nothing, and can be called again.
  void end(RunEnding& ending);

  // Whether the run must wait for the store to settle before it reports its end.
  bool has_written() const noexcept { return written_; }

  // Is called once the store has settled. Throws if the store has failed.
  void settle();

 private:
  void find_saved();
  void load_saved();
  void open_session(Turns::Turn turn);
  void take_answers(const std::vector<Answer>& answers, Changes& changes);
  Map inputs_to_save(const FrameView& main) const;
  void check_same_inputs(const FrameView& main, const RunHeader& saved) const;
  RunHeader new_header(const FrameView& main, const Labels& labels, Map inputs);
  bool advance_session(HeldSession& session, RunEnding& ending, Changes& changes);
  std::string subject() const;

  DurableStore& durable_;
  const PlanData& plan_;
  RunOptions options_;
  const std::vector<Answer>* answers_;
  const ManagerData* manager_;  // null if the plan has no memory
  std::optional<Turns::Turn> run_turn_;
  std::optional<Turns::Turn> session_turn_;  // handed to session_ once it is held
  std::optional<HeldSession> session_;
  std::optional<RunHeader> saved_header_;
  RunRecord record_;
  const bool is_durable_;
  bool looked_up_ = false;
  bool replay_only_ = false;  // the run had finished, and nothing is left to try again
  bool written_ = false;
  bool ended_ = false;
  SessionFirings firings_;
  std::optional<Recorder> recorder_;
};

}  // namespace cellflow::detail
