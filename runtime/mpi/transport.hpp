// Sends messages between ranks. All of cellflow's calls to MPI are behind this header.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

struct Message {
  enum class Kind : std::uint8_t {
    // These kinds go to the coordinator, on rank 0.
    hello,      // a Hello
    ready,      // the rank has loaded the workflow; holds its capacity
    error,      // the text of an error that ends the job
    fault,      // a CallFault, as the list of its two texts
    note,       // a note for the user
    signalled,  // the number of a signal that the rank received
    results,    // a WorkResults
    save_call,  // a CallMessage with an answer to save
    find_call,  // a CallMessage for which the rank needs the saved answer
    calls,      // what the rank's CallLedger has counted since its last such message
    pause,      // a Pause that the rank has begun
    stopped,    // the reply to `stop`
    // These kinds go to the RankRunner of any rank, including rank 0.
    setup,       // a Setup
    work_unit,   // a WorkUnit
    found_call,  // the reply to `find_call`; empty if no answer is saved
    paused,      // a Pause that another rank has begun
    stop,
  };

  bool is_for_coordinator() const noexcept { return kind <= Kind::stopped; }

  int rank;  // the receiver when sending, and the sender when receiving
  Kind kind;
  std::string bytes{};
};

// Carries messages of any size, and keeps their order between any two ranks. MPI's blocking calls spin, so this class
// polls instead. The longer no message has arrived, the longer it sleeps between polls.
//
// Threads: any thread may call send() and wake(). Only the thread that made the Transport may call the other methods.
class Transport {
 public:
  Transport();
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport();

  int rank() const noexcept { return rank_; }
  int ranks() const noexcept { return ranks_; }

  void send(Message message);

  // Makes wait() return at once.
  void wake() const noexcept;

  // Returns the next message that has arrived, if there is one. It does not block.
  std::optional<Message> receive();

  // Sleeps for at most 5 ms. It returns early if `also` becomes readable.
  void wait(const Descriptor& also);

  // A program ends its use of MPI with close() or abort_job(). close() returns once every rank has called it.
  void close();
  [[noreturn]] static void abort_job(int status);

 private:
  struct Traffic;

  int rank_ = 0;
  int ranks_ = 1;
  Descriptor wakeup_;
  std::unique_ptr<Traffic> traffic_;
  std::chrono::steady_clock::time_point last_message_ = std::chrono::steady_clock::now();
};

}  // namespace cellflow::detail
