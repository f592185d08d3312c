#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "runtime/mpi/rank_runner.hpp"
#include "runtime/mpi/transport.hpp"
#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

// One process of an MPI job. It owns the process's Transport and RankRunner, and handles its signals.
//
// Threads: only the main thread.
class Rank {
 public:
  using Handler = std::function<void(Message)>;

  Transport& transport() noexcept { return transport_; }

  // After this call, a signal is sent to the coordinator as a message. Call it before cellflow starts any thread.
  void catch_signals();

  // Handles one message, or waits briefly if none has arrived. Messages for the coordinator go to `coordinator`.
  void poll_once(const Handler& coordinator);

  // Runs work units until the coordinator says to stop. Every rank except 0 calls this.
  void serve();

  // Tells every rank to stop, and waits until all have stopped. After a signal the wait is short, since a rank may be
  // gone. Only rank 0 calls this, and it may do so more than once.
  void stop_all(const Handler& coordinator);

  // Ends the use of MPI. It returns only if every rank has stopped cleanly, and otherwise aborts the job with `status`.
  void leave(int status);

 private:
  void note_signal(int signal);
  bool has_given_up() const noexcept;

  Transport transport_;
  RankRunner runner_{transport_};
  Descriptor signals_;
  int signal_ = 0;
  std::chrono::steady_clock::time_point signalled_at_;
  std::optional<std::chrono::steady_clock::time_point> give_up_at_;  // set once a signal has arrived
  bool stopping_ = false;
  int stopped_ranks_ = 0;
};

}  // namespace cellflow::detail
