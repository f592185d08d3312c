#include "runtime/calls/exec.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cellflow/error.hpp>
#include <cerrno>
#include <exception>
#include <string_view>
#include <utility>

#include "runtime/calls/pending_call.hpp"
#include "runtime/calls/process.hpp"
#include "runtime/records/descriptor.hpp"
#include "runtime/text/encoding.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t longest_error_tail = 1000;

// This much of the standard error is kept while the program runs, so that a long secret at its end stays whole.
constexpr std::size_t errors_kept = std::size_t{16} * 1024;

// Makes the program's standard input. It is an in-memory file and not a pipe, so that writing the input cannot block
// if the program does not read it.
Descriptor file_holding(const std::optional<std::string>& input) {
  if (!input) return {open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"};
  Descriptor file(memfd_create("stdin", MFD_CLOEXEC), "cannot make the standard input");
  std::size_t done = 0;
  while (done < input->size()) {
    const ssize_t written = pwrite(file.number(), input->data() + done, input->size() - done, static_cast<off_t>(done));
    if (written < 0) throw_system_error("cannot write the standard input", errno);
    done += static_cast<std::size_t>(written);
  }
  return file;
}

}  // namespace

// One run of a program. It collects all of the standard output, and the end of the standard error.
// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is never destroyed as a Listener
class Executions::Execution final : private Process::Listener, public std::enable_shared_from_this<Execution> {
 public:
  Execution(Executions& owner, ExecRequest request, std::shared_ptr<PendingCall> call) noexcept
      : owner_(owner), request_(std::move(request)), call_(std::move(call)) {}

  const PendingCall& call() const noexcept { return *call_; }
  bool has_started() const noexcept { return process_ != nullptr; }

  void start(bool may_use_reserve) {
    process_ = std::make_unique<Process>(owner_.host_, request_.command, file_holding(request_.input),
                                         Process::Role::program, may_use_reserve);
    request_.input.reset();
  }

  void watch() {
    EventLoop& loop = owner_.host_.loop;
    process_->listen(*this);
    call_->when_stopped(loop, [this] { process_->terminate(); });
    if (call_->timeout().count() == 0) return;
    deadline_.emplace(loop, call_->timeout(), [this] {
      note_errors();
      call_->time_out();
    });
  }

 private:
  const Secrets& secrets() const noexcept { return *owner_.host_.secrets; }

  void take_output(std::string_view bytes) override {
    output_ += bytes;
    if (output_.size() > longest_output) give_up("the program's output is longer than 64 MiB");
  }

  void take_errors(std::string_view bytes) override {
    errors_ += bytes;
    if (errors_.size() <= 2 * errors_kept) return;
    errors_ = secrets().hidden_in_message(std::move(errors_));
    errors_.erase(0, errors_.size() - std::min(errors_.size(), errors_kept));
  }

  // As a shell's $(...) does, it waits for the end of both the output and the program.
  void note_change() override {
    const std::optional<std::string>& end = process_->end();
    if (process_->is_gone()) {
      close();
      call_->fail(failure_);
      owner_.remove(shared_from_this());
    } else if (process_->is_terminating()) {
      return;
    } else if (process_->wants_terminal()) {
      give_up(request_.command.program() + ' ' + wants_terminal_message);
    } else if (end && process_->has_closed_output()) {
      close();
      conclude(*end);
      owner_.remove(shared_from_this());
    }
  }

  void give_up(std::string failure) {
    failure_ = std::move(failure);
    deadline_.reset();
    process_->terminate();
  }

  void close() {
    deadline_.reset();
    call_->when_stopped(owner_.host_.loop, nullptr);
    process_->close(/*kills_group=*/process_->is_terminating());
  }

  std::string error_tail() const {
    const std::string errors = secrets().hidden_in_message(errors_);
    const std::string_view text = std::string_view(errors).substr(0, errors.find_last_not_of(" \t\r\n") + 1);
    return valid_utf8(text.substr(text.size() - std::min(text.size(), longest_error_tail)));
  }

  // Puts the end of the standard error into the span, where no message has it.
  void note_errors() const {
    std::string tail = error_tail();
    if (!tail.empty()) call_->node_context().set_metadata("stderr", std::move(tail));
  }

  void conclude(const std::string& end) {
    if (!end.empty()) {
      const std::string tail = error_tail();
      call_->fail(request_.command.program() + ' ' + end + (tail.empty() ? "" : ": ") + tail);
      return;
    }
    note_errors();
    secrets().hide_in_answer(output_);
    try {
      call_->answer(parse_output(output_, request_.parse));
    } catch (const Error& error) {
      call_->fail("the output of " + request_.command.program() + ": " + error.what());
    }
  }

  Executions& owner_;
  ExecRequest request_;
  const std::shared_ptr<PendingCall> call_;
  std::unique_ptr<Process> process_;
  std::optional<EventLoop::Alarm> deadline_;
  std::string output_;
  std::string errors_;
  std::string failure_ = "stopped";
};

// The caller's thread starts the program where it can, since that takes far longer than watching it.
void Executions::start(ExecRequest request, std::shared_ptr<PendingCall> call) {
  auto execution = std::make_shared<Execution>(*this, std::move(request), std::move(call));
  on_their_way_.fetch_add(1, std::memory_order_relaxed);  // Relaxed: see on_their_way_.
  try {
    if (!any_waiting_.load(std::memory_order_relaxed)) execution->start(/*may_use_reserve=*/false);  // Relaxed: a hint.
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the loop tries again, and deals with the error
  }
  try {
    host_.loop.post([this, execution = std::move(execution)] { admit(execution); });
  } catch (...) {
    on_their_way_.fetch_sub(1, std::memory_order_relaxed);  // Relaxed: see on_their_way_.
    throw;
  }
}

void Executions::admit(const std::shared_ptr<Execution>& execution) {
  on_their_way_.fetch_sub(1, std::memory_order_relaxed);  // Relaxed: see on_their_way_.
  if (execution->has_started()) {
    running_.insert(execution);
    execution->watch();
  } else {
    waiting_.push_back(execution);
  }
  start_waiting();
}

void Executions::start_waiting() {
  while (!waiting_.empty() && try_to_start(waiting_.front())) waiting_.pop_front();
  any_waiting_.store(!waiting_.empty(), std::memory_order_relaxed);  // Relaxed: see any_waiting_.
}

// Returns false if the program must go on waiting.
bool Executions::try_to_start(const std::shared_ptr<Execution>& execution) {
  const PendingCall& call = execution->call();
  if (call.stop_token().stop_requested()) return true;
  // Relaxed: see on_their_way_.
  const bool is_alone = running_.empty() && on_their_way_.load(std::memory_order_relaxed) == 0;
  try {
    execution->start(/*may_use_reserve=*/is_alone);
  } catch (const OutOfResources& error) {
    if (is_alone) {
      host_.events.fault({.message = std::string("no program can be started: ") + error.what()});
      call.fail(std::current_exception());
    } else if (!std::exchange(has_noted_shortage_, true)) {
      host_.events.note(shortage_note(error));
    }
    return is_alone;
  } catch (const Error&) {
    call.fail(std::current_exception());
    return true;
  }
  running_.insert(execution);
  execution->watch();
  return true;
}

void Executions::remove(const std::shared_ptr<Execution>& execution) {
  host_.loop.dispose_of(execution);
  running_.erase(execution);
  start_waiting();
}

void Executions::abandon_all(const std::string& reason) {
  const auto running = std::exchange(running_, {});
  const auto waiting = std::exchange(waiting_, {});
  any_waiting_.store(false, std::memory_order_relaxed);  // Relaxed: see any_waiting_.
  for (const auto& execution : running) execution->call().fail(reason);
  for (const auto& execution : waiting) execution->call().fail(reason);
}

}  // namespace cellflow::detail
