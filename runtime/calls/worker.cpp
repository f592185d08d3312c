#include "runtime/calls/worker.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cellflow/error.hpp>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "runtime/calls/output_parse.hpp"
#include "runtime/calls/worker_answer.hpp"
#include "runtime/text/json.hpp"
#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {
namespace {

constexpr std::chrono::seconds time_to_end{2};
constexpr std::chrono::seconds long_silence{5};

// A process closes its output a moment before it has a status.
constexpr std::chrono::milliseconds time_for_status{200};

bool is_json(std::string_view line) {
  try {
    parse_json(line);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::chrono::nanoseconds saturating_sum(std::chrono::nanoseconds first, std::chrono::nanoseconds second) noexcept {
  return first + std::min(second, std::chrono::nanoseconds::max() - first);
}

}  // namespace

Worker::Worker(ProcessHost& host, const WorkerProgram& program, Owner& owner, bool may_use_reserve)
    : host_(host),
      program_(program),
      owner_(owner),
      process_(host, program.command, input_.read_end,
               has_ids() ? Process::Role::worker : Process::Role::worker_in_order, may_use_reserve) {
  input_.read_end = {};
  fcntl(input_.write_end.number(), F_SETFL, O_NONBLOCK);
  process_.listen(*this);
}

void Worker::ask(WorkerRequest request) {
  request_ = std::move(request);
  sent_ = 0;
  asked_at_ = std::chrono::steady_clock::now();
  PendingCall& call = *request_.call;
  call.when_stopped(host_.loop, [this] { give_up("was stopped"); });
  const std::chrono::nanoseconds startup_timeout =
      answers_ == 0 ? program_.startup_timeout : std::chrono::nanoseconds(0);
  if (call.timeout().count() != 0)
    deadline_.emplace(host_.loop, saturating_sum(call.timeout(), startup_timeout), [this] { note_deadline(); });
  if (answers_ == 0)
    silence_.emplace(host_.loop, saturating_sum(long_silence, startup_timeout), [this] { owner_.note_silence(); });
  send_some();
}

// The loop's thread blocks SIGPIPE, so writing to a worker that has ended only fails.
void Worker::send_some() {
  const std::string_view rest = std::string_view(request_.line).substr(sent_);
  const ssize_t written = write(input_.write_end.number(), rest.data(), rest.size());
  const bool is_closed = written < 0 && errno == EPIPE;
  sent_ += static_cast<std::size_t>(std::max<ssize_t>(written, 0));
  if (is_closed || sent_ == request_.line.size()) {
    writable_.reset();
  } else if (!writable_) {
    writable_.emplace(host_.loop, input_.write_end.number(), EventLoop::Watch::Event::writable,
                      [this] { send_some(); });
  }
}

// A parser of JSON may leave the final line feed in the pipe.
bool Worker::has_read_request() const noexcept {
  int unread = 0;
  ioctl(input_.write_end.number(), FIONREAD, &unread);
  return request_.line.size() - sent_ + static_cast<std::size_t>(unread) <= 1;
}

void Worker::take_output(std::string_view bytes) {
  output_ += bytes;
  const bool has_line = bytes.find('\n') != std::string_view::npos;
  if (has_ids()) {
    if (has_line) take_labelled_lines();
  } else if (!request_.call) {
    retire();
    if (has_line) check_unasked_lines(/*at_end=*/false);
  } else if (has_line) {
    take_answer();
  }
  if (output_.size() > longest_output) give_up("answered with a line of more than 64 MiB");
}

// Two lines in one write belong to one request, so they show no fault in any earlier answer.
void Worker::take_answer() {
  std::string line = std::exchange(output_, {});
  host_.secrets->hide_in_answer(line);
  if (line.find('\n') + 1 != line.size()) {
    give_up("answered with more than one line: " + shown(line) + "; print anything else to standard error");
    return;
  }
  line.pop_back();
  Value answer;
  try {
    answer = parse_json(line);
  } catch (const Error& error) {
    give_up("answered " + shown(line) + ": " + error.what());
    return;
  }
  // A worker's first answer may come early, since one that answers once need not read at all.
  if (answers_ != 0 ? !has_read_request() : writable_.has_value()) {
    const std::string text = "answered " + shown(line) + " before it had read the request";
    if (answers_ != 0) owner_.note_out_of_step(text);
    give_up(text);
    return;
  }
  conclude(std::move(answer));
}

void Worker::take_labelled_lines() {
  const std::string lines = output_.substr(0, output_.rfind('\n') + 1);
  output_.erase(0, lines.size());
  for (std::size_t start = 0; start < lines.size() && !process_.is_terminating();) {
    const std::size_t end = lines.find('\n', start);
    take_labelled_line(lines.substr(start, end - start));
    start = end + 1;
  }
}

void Worker::take_labelled_line(std::string line) {
  host_.secrets->hide_in_answer(line);
  if (program_.protocol == WorkerProgram::Protocol::python && line.starts_with(R"({"$fatal")")) {
    const std::string text = "cannot be loaded: " + parse_json(line).at("$fatal").as<std::string>();
    owner_.note_unusable(text);
    give_up(text);
    return;
  }
  LabelledLine read = request_.call ? LabelledLine::read(line, request_.id) : LabelledLine();
  if (read.kind == LabelledLine::Kind::stray) {
    owner_.note_stray_line(line);
  } else if (read.kind == LabelledLine::Kind::malformed) {
    give_up("answered " + shown(line) + ": " + read.problem);
  } else if (writable_) {
    give_up("answered " + shown(line) + " before it had read the request");
  } else {
    conclude(std::move(read.value));
  }
}

void Worker::conclude(Value answer) {
  ++answers_;
  longest_answer_ = std::max(longest_answer_, std::chrono::steady_clock::now() - asked_at_);
  const std::shared_ptr<PendingCall> call = release_request().call;
  const std::optional<std::string> error = error_in_answer(answer);
  has_just_refused_ = error.has_value();
  if (error) {
    call->fail(*error);
  } else {
    call->answer(std::move(answer));
  }
  owner_.note_answer(*this);
}

// Whole lines are passed on, so that no secret is cut in two. Of an endless line, enough is held back for that.
void Worker::take_errors(std::string_view bytes) {
  constexpr std::size_t held_back = std::size_t{64} * 1024;
  errors_ += bytes;
  if (const std::size_t last = errors_.find_last_of("\r\n"); last != std::string::npos) pass_on_errors(last + 1);
  if (errors_.size() < 4 * held_back) return;
  errors_ = host_.secrets->hidden_in_message(std::move(errors_));
  pass_on_errors(errors_.size() - std::min(errors_.size(), held_back));
}

void Worker::pass_on_errors(std::size_t size) {
  const std::string text = host_.secrets->hidden_in_message(errors_.substr(0, size));
  errors_.erase(0, size);
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

// A line of JSON that nobody has asked for may be the true answer to the last request. Any other line cannot be.
void Worker::check_unasked_lines(bool at_end) {
  std::string_view rest = output_;
  while (!rest.empty() && (at_end || rest.find('\n') != std::string_view::npos)) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (!is_json(line)) continue;
    owner_.note_out_of_step("printed one line of JSON more than it had requests, " +
                            shown(host_.secrets->hidden_in_message(std::string(line))));
    process_.terminate();
    break;
  }
  output_.erase(0, output_.size() - rest.size());
}

// A worker that is out of step is still working on its last answer, so it is given the time for that.
void Worker::retire() {
  if (std::exchange(is_retiring_, true)) return;
  input_.write_end = {};
  deadline_.emplace(host_.loop, time_to_end + (2 * longest_answer_), [this] { process_.terminate(); });
  owner_.note_retiring(*this);
}

void Worker::note_deadline() {
  if (answers_ == 0 && has_read_request()) owner_.note_silence();
  if (answers_ == 0 && !has_read_request())
    owner_.note_failed_start("timed out before it read its first request; if it needs longer, set \"startup_timeout\"");
  if (answers_ != 0 && !has_read_request() && !has_ids())
    owner_.note_out_of_step("timed out before it had read the next request");
  request_.call->time_out();
  give_up("timed out");
}

void Worker::note_change() {
  if (process_.is_gone()) {
    process_.close(/*kills_group=*/true);
    pass_on_errors(errors_.size());
    if (request_.call) request_.call->fail(program_.label + ' ' + failure_);
    release_request();
    owner_.note_gone(*this);
  } else if (process_.is_terminating()) {
    return;
  } else if (process_.wants_terminal()) {
    give_up(wants_terminal_message);
  } else if (process_.end()) {
    note_end();
  } else if (process_.has_closed_output() && !request_.call) {
    retire();
  } else if (process_.has_closed_output() && !std::exchange(awaits_status_, true)) {
    deadline_.emplace(host_.loop, time_for_status, [this] { note_end(); });
  }
}

// A worker that fails before it has read a request was still at work on the one before, though that has had its answer.
// Only one that ends in good order, or after it has reported an error, was not.
void Worker::note_end() {
  const std::string end = process_.end().value_or("");
  const std::string text = end.empty() ? "ended" : end;
  if (!request_.call) {
    if (!has_ids()) check_unasked_lines(/*at_end=*/true);
  } else if (!has_read_request() && answers_ == 0) {
    owner_.note_failed_start(text + " before it read its first request");
  } else if (!has_read_request() && !end.empty() && !has_just_refused_ && !has_ids()) {
    owner_.note_out_of_step(end + " after an answer, before it had read the next request");
  } else if (!has_read_request()) {
    owner_.take_back(release_request());
  }
  give_up(text + " without an answer");
}

// The call fails only once the process is gone, so that its replacement does not run beside it.
void Worker::give_up(const std::string& text) {
  if (failure_.empty()) failure_ = text;
  writable_.reset();
  deadline_.reset();
  silence_.reset();
  output_.clear();
  process_.terminate();
  if (!std::exchange(is_retiring_, true)) owner_.note_retiring(*this);
}

WorkerRequest Worker::release_request() {
  writable_.reset();
  deadline_.reset();
  silence_.reset();
  if (request_.call) request_.call->when_stopped(host_.loop, nullptr);
  return std::exchange(request_, {});
}

void Worker::abandon(const std::string& reason) const {
  if (request_.call) request_.call->fail(reason);
}

}  // namespace cellflow::detail
