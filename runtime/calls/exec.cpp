#include "runtime/calls/exec.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cerrno>
#include <cstddef>
#include <string_view>
#include <utility>

#include "runtime/calls/process.hpp"
#include "runtime/records/descriptor.hpp"
#include "runtime/records/encoding.hpp"
#include "runtime/records/json.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t pipe_read_size = 4096;
constexpr std::size_t longest_error_tail = 1000;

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

Value parse_output(std::string text, OutputParse parse) {
  if (parse == OutputParse::json) return parse_json(text);
  if (!is_utf8(text)) throw Error("it is not UTF-8");
  if (parse == OutputParse::text) {
    if (text.ends_with('\n')) text.pop_back();
    return text;
  }
  List lines;
  std::size_t start = 0;
  while (start < text.size()) {
    const std::size_t end = std::min(text.size(), text.find('\n', start));
    lines.emplace_back(std::string_view(text).substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

// One run of a program. It collects all of the standard output, and the end of the standard error.
class Execution {
 public:
  Execution(const std::vector<std::string>& command, const std::optional<std::string>& input,
            const std::stop_token& stop)
      : poller_(stop),
        child_(command, file_holding(input).number(), output_.write_end.number(), errors_.write_end.number()) {
    output_.write_end = {};
    errors_.write_end = {};
  }

  // Waits for the end of the output and then for the end of the program, as a shell's $(...) does. Returns an empty
  // string if the program succeeded, and otherwise a description of how it ended.
  std::string wait() {
    while (output_.read_end.number() >= 0) read_some(-1, -1);
    std::optional<std::string> end = child_.finish();
    while (!end) {
      const int end_event = child_.end_event().number();
      const int milliseconds = end_event < 0 ? 2 : -1;  // without an event to wait for, check every 2 ms
      read_some(end_event, milliseconds);
      end = child_.finish();
    }
    if (!end->empty()) read_pending_errors();
    return *end;
  }

  std::string take_output() noexcept { return std::move(output_text_); }

  std::string_view error_tail() const noexcept {
    std::string_view tail = std::string_view(error_text_).substr(0, error_text_.find_last_not_of(" \t\r\n") + 1);
    return tail.substr(tail.size() - std::min(tail.size(), longest_error_tail));
  }

 private:
  // Reads what is left in the standard error pipe, without waiting. The number of reads is limited, because a child of
  // the program may still be writing.
  void read_pending_errors() {
    for (int reads = 0; reads < 32; ++reads) {
      if (!read_some(-1, 0)) break;
    }
  }

  // Waits until a pipe or `extra_descriptor` is ready, and reads from the pipes that are. Either argument can be -1 for
  // none. Returns whether the standard error pipe was ready.
  bool read_some(int extra_descriptor, int milliseconds) {
    std::array<pollfd, 3> events{{{.fd = output_.read_end.number(), .events = POLLIN, .revents = 0},
                                  {.fd = errors_.read_end.number(), .events = POLLIN, .revents = 0},
                                  {.fd = extra_descriptor, .events = POLLIN, .revents = 0}}};
    poller_.wait(events, milliseconds);
    const auto read = [](Pipe& pipe, const pollfd& event, std::string& text, std::size_t most) {
      if (event.revents == 0) return;
      const bool readable = (event.revents & POLLIN) != 0;
      const std::size_t size = readable ? pipe.read_end.read_into(text, most) : 0;
      if (size == 0) pipe.read_end = {};
    };
    read(output_, events[0], output_text_, output_text_.empty() ? pipe_read_size : 16 * pipe_read_size);
    read(errors_, events[1], error_text_, pipe_read_size);
    if (output_text_.size() > longest_process_output) throw Error("the program's output is longer than 64 MiB");
    if (error_text_.size() > 2 * pipe_read_size) error_text_.erase(0, error_text_.size() - pipe_read_size);
    return events[1].revents != 0;
  }

  Poller poller_;
  Pipe output_;
  Pipe errors_;
  Process child_;
  std::string output_text_;
  std::string error_text_;
};

}  // namespace

Value execute(const std::vector<std::string>& command, const std::optional<std::string>& input, OutputParse parse,
              const std::stop_token& stop) {
  Execution execution(command, input, stop);
  const std::string end = execution.wait();
  if (!end.empty()) {
    const std::string_view tail = execution.error_tail();
    throw Error(command[0] + ' ' + end + (tail.empty() ? "" : ": ") + valid_utf8(tail));
  }
  try {
    std::string output = execution.take_output();
    output.shrink_to_fit();
    return parse_output(std::move(output), parse);
  } catch (const Error& error) {
    throw Error("the output of " + command[0] + ": " + error.what());
  }
}

}  // namespace cellflow::detail
