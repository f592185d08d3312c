#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/calls/pending_call.hpp"
#include "runtime/calls/process.hpp"

namespace cellflow::detail {

// What the processes of one worker or python node are started with.
struct WorkerProgram {
  enum class Protocol : std::uint8_t {
    in_order,  // the next line is the answer
    ids,       // an answer repeats the id of its request
    python,    // the same, and python_host.py says why if it cannot load the function
  };

  std::string label;  // what messages call it, such as "the worker ./score"
  Command command;
  Protocol protocol = Protocol::in_order;
  // The extra time that the first request of each process may take, beyond the node's timeout.
  std::chrono::nanoseconds startup_timeout{0};
  std::string source;  // the name under which the node's answers are saved
};

struct WorkerRequest {
  std::string line;
  std::uint64_t id = 0;  // is in the line, unless the protocol is in_order
  std::shared_ptr<PendingCall> call{};
};

// One worker process. It is given one request at a time. A worker that dies, gives a malformed answer or is stopped is
// never used again.
//
// Threads: only that of the host's loop.
// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is never destroyed as a Listener
class Worker final : private Process::Listener {
 public:
  // What a worker tells its pool. A text follows the worker's name in a message.
  class Owner {
   public:
    virtual void note_answer(Worker& worker) = 0;  // it is idle again
    virtual void note_retiring(Worker& worker) = 0;
    virtual void note_gone(Worker& worker) = 0;

    // It has ended after earlier answers, and never read this request.
    virtual void take_back(WorkerRequest request) = 0;

    // It has ended or timed out before it read its first request.
    virtual void note_failed_start(const std::string& text) = 0;

    // It has read its first request, and has been silent for long.
    virtual void note_silence() = 0;

    // It has printed more answers than it was asked for, or has answered before it had done its work.
    virtual void note_out_of_step(const std::string& text) = 0;

    // It has ids, and has printed a line that answers nothing.
    virtual void note_stray_line(std::string_view line) = 0;

    // It has said that it cannot work at all.
    virtual void note_unusable(const std::string& text) = 0;

   protected:
    Owner() = default;
    Owner(const Owner&) = default;
    Owner& operator=(const Owner&) = default;
    ~Owner() = default;
  };

  // Throws as the constructor of Process does.
  Worker(ProcessHost& host, const WorkerProgram& program, Owner& owner, bool may_use_reserve);

  // The worker must be idle.
  void ask(WorkerRequest request);

  // Closes the standard input of an idle worker, and terminates it if it does not end by itself. What it prints
  // meanwhile is still checked.
  void retire();

  // Fails the call that the worker holds, if there is one. The worker must then be destroyed.
  void abandon(const std::string& reason) const;

 private:
  void take_output(std::string_view bytes) override;
  void take_errors(std::string_view bytes) override;
  void note_change() override;

  bool has_ids() const noexcept { return program_.protocol != WorkerProgram::Protocol::in_order; }
  void pass_on_errors(std::size_t size);
  void send_some();
  bool has_read_request() const noexcept;
  void take_answer();
  void take_labelled_lines();
  void take_labelled_line(std::string line);
  void conclude(Value answer);
  void check_unasked_lines(bool at_end);
  void note_deadline();
  void note_end();
  void give_up(const std::string& text);
  WorkerRequest release_request();

  ProcessHost& host_;
  const WorkerProgram& program_;
  Owner& owner_;
  Pipe input_;
  Process process_;
  std::optional<EventLoop::Watch> writable_;
  std::optional<EventLoop::Alarm> deadline_;  // of the request, or of the worker's end
  std::optional<EventLoop::Alarm> silence_;

  WorkerRequest request_;  // has no call while the worker is idle or retiring
  std::size_t sent_ = 0;
  Instant asked_at_;
  std::string output_;
  std::string errors_;  // the last line of its standard error, while that is not whole
  std::string failure_;
  std::uint64_t answers_ = 0;
  std::chrono::nanoseconds longest_answer_{0};
  bool has_just_refused_ = false;  // whether its last answer was an error
  bool is_retiring_ = false;
  bool awaits_status_ = false;
};

}  // namespace cellflow::detail
