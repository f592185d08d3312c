#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

namespace cellflow::detail {

class Run;

// Lets callers use a session, or a durable run, one at a time and in the order of their arrival. It is the caller
// that waits, before its run starts, so no worker does, unless a node is the caller.
//
// Threads: any number.
class Turns {
  struct Line {
    std::uint64_t next_ticket = 0;
    std::uint64_t serving = 0;
    std::thread::id holder;
    const Run* holder_in = nullptr;  // the run whose node took the turn, if one did
    std::condition_variable changed;
  };

  using Lines = std::map<std::string, Line>;

 public:
  class Turn {
   public:
    Turn(Turn&& other) noexcept : turns_(std::exchange(other.turns_, nullptr)), line_(other.line_) {}
    Turn& operator=(Turn&&) = delete;
    ~Turn();

   private:
    friend class Turns;
    Turn(Turns& turns, Lines::iterator line) noexcept : turns_(&turns), line_(line) {}

    Turns* turns_;
    Lines::iterator line_;
  };

  // `what` is "session" or "run".
  explicit Turns(const char* what) noexcept : what_(what) {}

  // Throws CheckpointError, rather than waiting for ever, if the caller is a part of what holds the turn.
  Turn take(const std::string& id);

  std::optional<Turn> try_take(const std::string& id);

 private:
  const char* what_;
  std::mutex mutex_;
  Lines lines_;
};

}  // namespace cellflow::detail
