#pragma once

#include <cellflow/options.hpp>
#include <optional>
#include <vector>

#include "runtime/durable/held_session.hpp"
#include "runtime/durable/recorder.hpp"

namespace cellflow::detail {

struct ResultData;

// The start and the end of a run that is durable, or in a session, or both. It holds their turns while it lives.
//
// Threads: one at a time, until the run starts; then the thread that ends the run. note_firings() is for updates of
//          memory, which are ordered by their edges.
class Journal {
 public:
  static bool is_needed(const PlanData& plan, const RunOptions& options) noexcept {
    return options.durable || plan.can_pause || (plan.memory && !options.session_id.empty());
  }

  // `answers` is null for run(), and not for resume(). This and prepare() throw CheckpointError if the run may not go
  // on.
  Journal(DurableStore& vault, const PlanData& plan, RunOptions options, const std::vector<Answer>* answers);

  // Joins the lines for the turns, as far as it can without reading the store.
  void line_up();

  // Returns the turn to wait for before the next call. Or else it has loaded what is saved, and added its turns to
  // `holdings`.
  Permit* prepare(HeldPermits& holdings);

  // Those that were given, with the ids and the memory that the run is to have.
  const RunOptions& options() const noexcept { return options_; }
  Inputs saved_inputs() const;

  // Once the inputs are bound, and just before the first node. It refuses before it writes. Returns whether that
  // node must wait for the commit.
  bool begin(const FrameView& main, const Labels& labels);

  bool has_session() const noexcept { return !record_.session_id.empty(); }

  // Null unless the run is durable.
  Recorder* recorder() noexcept { return recorder_ ? &*recorder_ : nullptr; }

  void note_firings(const std::vector<RuleFiring>& firings);

  // Writes how the run ended, and gives `result` its pauses and its session's memory. If it throws it has
  // written nothing, and can be called again.
  void end(ResultData& result);

  // Whether the run must wait for the store to settle before it reports its end.
  bool has_written() const noexcept { return written_; }

  // After the store has settled. Throws if it has failed.
  void settle();

 private:
  void find_saved();
  void load_saved();
  void open_session(Turns::Turn turn);
  void take_answers(const std::vector<Answer>& answers, Changes& changes);
  bool advance_session(HeldSession& session, ResultData& result, Changes& changes);
  std::string subject() const;

  DurableStore& vault_;
  const PlanData& plan_;
  RunOptions options_;
  const std::vector<Answer>* answers_;
  const ManagerData* manager_;  // null if the plan has no memory
  std::optional<Turns::Turn> run_turn_;
  std::optional<Turns::Turn> session_turn_;  // until the session is open
  std::optional<HeldSession> session_;
  std::optional<RunHeader> saved_header_;
  RunRecord record_;
  const bool durable_;
  bool looked_up_ = false;
  bool replay_only_ = false;  // it had finished, and nothing is left to try again
  bool written_ = false;
  bool ended_ = false;
  std::optional<Recorder> recorder_;
  std::vector<RuleFiring> firings_;
};

}  // namespace cellflow::detail
