#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/calls/call_events.hpp"
#include "runtime/calls/event_loop.hpp"
#include "runtime/calls/guardian.hpp"
#include "runtime/calls/secrets.hpp"
#include "runtime/calls/spawn.hpp"
#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

// What all the child processes of one workflow share.
struct ProcessHost {
  ProcessHost(const CallEvents& given, std::shared_ptr<const Secrets> known);

  const std::shared_ptr<const Secrets> secrets;
  const CallEvents events;              // hides the secrets in what it passes on
  const int first_reserved_descriptor;  // those from here up to the limit are left for the rest of this process
  Guardian guardian;
  EventLoop loop;
};

// A child process, in a process group of its own so that its children can be ended with it.
//
// Threads: any may construct it. From listen() to close(), it belongs to the thread of the host's loop.
class Process {
 public:
  enum class Role : std::uint8_t {
    program,          // its standard error is read too
    worker,           // it shares this process's standard error, unless there are secrets to hide from that
    worker_in_order,  // the same, and no two of its writes are read as one
  };

  // Any of these functions may call terminate() or close().
  class Listener {
   public:
    virtual void take_output(std::string_view bytes) = 0;
    virtual void take_errors(std::string_view /*bytes*/) {}

    // Is called when an answer of the functions from has_closed_output() to is_gone() may have changed.
    virtual void note_change() = 0;

   protected:
    Listener() = default;
    Listener(const Listener&) = default;
    Listener& operator=(const Listener&) = default;
    ~Listener() = default;
  };

  // Starts the program. Throws OutOfResources, also if it would take reserved descriptors without leave, or else Error.
  Process(ProcessHost& host, const Command& command, const Descriptor& input, Role role, bool may_use_reserve);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { close(/*kills_group=*/true); }

  void listen(Listener& listener);

  bool has_closed_output() const noexcept { return output_.end.number() < 0; }

  // Is nullopt while the process runs, an empty string if it succeeded, and otherwise a description of how it ended.
  const std::optional<std::string>& end() const noexcept { return end_; }

  // Whether it has been stopped for touching the terminal, as only the group in the foreground may.
  bool wants_terminal() const noexcept { return wants_terminal_; }

  // Whether terminate() has done its work.
  bool is_gone() const noexcept;

  // Sends SIGTERM to the group, and SIGKILL a second later. From now on, its output is read and dropped.
  void terminate();
  bool is_terminating() const noexcept { return is_terminating_; }

  // Frees the process's descriptors and its id. If it is still running, `kills_group` must be true.
  void close(bool kills_group) noexcept;

 private:
  struct Stream {
    void close() noexcept;

    Descriptor end;
    std::optional<EventLoop::Watch> watch;
  };

  void read_from(Stream& stream);
  void read_what_is_left();
  void watch_for_end();
  void read_status();
  void check();
  void check_later();
  void signal_group(int signal) const noexcept;

  ProcessHost& host_;
  const Role role_;
  Listener* listener_ = nullptr;
  std::optional<Guardian::Entry> guarded_;
  pid_t pid_ = 0;  // 0 once it is closed
  Stream output_;
  Stream errors_;
  Stream end_event_;
  std::optional<EventLoop::Alarm> next_check_;
  std::optional<EventLoop::Alarm> end_of_grace_;
  std::chrono::milliseconds check_interval_;
  std::optional<std::string> end_;
  bool watches_end_ = false;
  bool wants_terminal_ = false;
  bool is_terminating_ = false;
  bool was_killed_ = false;
};

// Returns the note that says why fewer programs run at once than their node allows.
std::string shortage_note(const OutOfResources& cause);

// Follows the name of a program for which Process::wants_terminal() holds.
inline constexpr const char* wants_terminal_message =
    "wants a terminal, as a prompt for a password does, and has none here; give it what it asks for in another way";

}  // namespace cellflow::detail
