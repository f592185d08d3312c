#pragma once

#include <future>
#include <memory>

#include "runtime/mpi/transport.hpp"

namespace cellflow::detail {

// Does one rank's share of a batch. It runs each work unit as one run of the batch's plan, on a Runtime of its own.
//
// Threads: only the thread that made the Transport. No method waits for the coordinator.
class RankRunner {
 public:
  // Sends this rank's Hello to the coordinator.
  explicit RankRunner(Transport& transport);
  RankRunner(const RankRunner&) = delete;
  RankRunner& operator=(const RankRunner&) = delete;
  ~RankRunner();

  // Handles a message from the coordinator. An error is not thrown, but sent to the coordinator.
  void handle(Message message);

  // Call this regularly. It keeps a unit that takes too long from starting more records, so that other ranks can run
  // them. After a `stop` message, it also tells the coordinator when this rank has stopped.
  void check_progress();

  // Cancels the running units, and ignores later ones. It does not wait, since a node may be slow to stop.
  void cancel();

  bool has_reported_stopped() const noexcept { return reported_stopped_; }

 private:
  class Work;

  Transport& transport_;
  std::unique_ptr<Work> work_;
  std::future<void> cancelling_;  // ready once the cancelled Work has been destroyed
  bool cancelled_ = false;
  bool stop_requested_ = false;
  bool reported_stopped_ = false;
};

}  // namespace cellflow::detail
