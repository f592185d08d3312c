#pragma once

#include <future>
#include <memory>

#include "runtime/mpi/transport.hpp"

namespace cellflow::detail {

// A rank's side of a batch: it runs each parcel as one run of the batch's plan, on a Runtime of its own.
//
// Threads: the Transport's. Nothing here waits for the coordinator.
class RankRunner {
 public:
  // Says hello.
  explicit RankRunner(Transport& post);
  RankRunner(const RankRunner&) = delete;
  RankRunner& operator=(const RankRunner&) = delete;
  ~RankRunner();

  // What goes wrong is sent to the coordinator.
  void handle(Message message);

  // Now and then. A parcel that takes too long starts no more of its records, so that other ranks can.
  void tend();

  // Cancels what is running, and ignores later parcels. It does not wait, since a node may be slow to stop.
  void halt();

  bool has_said_bye() const noexcept { return said_bye_; }

 private:
  class Work;

  Transport& post_;
  std::unique_ptr<Work> work_;
  std::future<void> halting_;
  bool halted_ = false;
  bool owes_a_bye_ = false;
  bool said_bye_ = false;
};

}  // namespace cellflow::detail
