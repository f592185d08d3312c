#pragma once

#include <functional>

#include "runtime/mpi/rank_runner.hpp"
#include "runtime/mpi/transport.hpp"

namespace cellflow::detail {

// One process of a job: its messages, its signals and its RankRunner.
//
// Threads: the main one.
class Rank {
 public:
  using Handler = std::function<void(Message)>;

  Transport& post() noexcept { return post_; }

  // From now on a signal goes to the coordinator as a message. Before any thread of ours starts.
  void catch_signals();

  // Handles a message, or waits a little for one. `coordinator` takes those that are for it.
  void step(const Handler& coordinator);

  // On any rank but 0: works until it is told to stop.
  void serve();

  // On rank 0: tells every rank to stop, and waits for them; after a signal not for long, since one may be lost. It can
  // be called again.
  void stop_all(const Handler& coordinator);

  // Returns only if every rank has stopped in good order.
  void leave(int status);

 private:
  void note_signal(int signal);
  bool has_given_up() const noexcept;

  Transport post_;
  RankRunner executor_{post_};
  Descriptor signals_;
  int signal_ = 0;
  std::chrono::steady_clock::time_point signalled_at_;
  std::optional<std::chrono::steady_clock::time_point> give_up_at_;
  bool stopping_ = false;
  int stopped_ = 0;
};

}  // namespace cellflow::detail
