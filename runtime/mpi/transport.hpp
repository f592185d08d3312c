// All that cellflow asks of MPI.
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
    // To the coordinator, on rank 0.
    hello,
    ready,
    trouble,
    signalled,
    results,
    step,
    question,
    bye,
    // To a rank's executor, also that of rank 0.
    setup,
    parcel,
    answer,
    stop,
  };

  bool is_for_the_coordinator() const noexcept { return kind <= Kind::bye; }

  int rank;  // where it goes, or where it came from
  Kind kind;
  std::string bytes{};
};

// Carries messages of any size, in order between any two ranks. MPI's own waits spin, so this one polls, and sleeps
// longer the longer nothing has come.
//
// Threads: any number send and wake. The one that made it does the rest.
class Transport {
 public:
  Transport();
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport();

  int rank() const noexcept { return rank_; }
  int ranks() const noexcept { return ranks_; }

  void send(Message message);

  // Ends a wait() at once.
  void wake() const noexcept;

  // One that has come, if any.
  std::optional<Message> receive();

  // For at most 5 ms, or until `also` can be read.
  void wait(const Descriptor& also);

  // One of these two ends its use. The first returns once every rank has called it.
  void close();
  [[noreturn]] static void end_the_job(int status);

 private:
  struct Traffic;

  int rank_ = 0;
  int ranks_ = 1;
  Descriptor alarm_;
  std::unique_ptr<Traffic> traffic_;
  std::chrono::steady_clock::time_point last_message_ = std::chrono::steady_clock::now();
};

}  // namespace cellflow::detail
