#include "runtime/calls/exec.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runtime/calls/process.hpp"
#include "runtime/records/encoding.hpp"
#include "runtime/records/json.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t piece = 4096;
constexpr std::size_t longest_tail = 1000;

// A file in memory, so a program that does not read it cannot hold anything up.
Descriptor file_holding(const std::optional<std::string>& input) {
  if (!input) return {open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"};
  Descriptor file(memfd_create("stdin", MFD_CLOEXEC), "cannot make the standard input");
  for (std::size_t done = 0; done < input->size();) {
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
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.size(), text.find('\n', start));
    lines.emplace_back(std::string_view(text).substr(start, end - start));
  }
  return lines;
}

class Execution {
 public:
  Execution(const std::vector<std::string>& command, const std::optional<std::string>& input,
            const std::stop_token& stop)
      : watch_(stop),
        child_(command, file_holding(input).number(), output_.write_end.number(), errors_.write_end.number()) {
    output_.write_end = {};
    errors_.write_end = {};
  }

  // As a shell's $(...) does, it waits for the end of the output and of the program. Returns as Process::finish().
  std::string wait() {
    while (output_.read_end.number() >= 0) read_some(-1, -1);
    std::optional<std::string> end;
    while (!(end = child_.finish())) read_some(child_.end_event().number(), child_.end_event().number() < 0 ? 2 : -1);
    for (int pieces = 0; !end->empty() && pieces < 32 && read_some(-1, 0); ++pieces) {
    }
    return *end;
  }

  std::string take_output() noexcept { return std::move(text_); }

  std::string_view error_tail() const noexcept {
    std::string_view tail = std::string_view(tail_).substr(0, tail_.find_last_not_of(" \t\r\n") + 1);
    return tail.substr(tail.size() - std::min(tail.size(), longest_tail));
  }

 private:
  // Returns whether there was more of standard error.
  bool read_some(int also, int milliseconds) {
    std::array<pollfd, 3> events{
        {{output_.read_end.number(), POLLIN, 0}, {errors_.read_end.number(), POLLIN, 0}, {also, POLLIN, 0}}};
    watch_.wait(events, milliseconds);
    const auto read = [](Pipe& pipe, const pollfd& event, std::string& text, std::size_t most) {
      if (event.revents != 0 && ((event.revents & POLLIN) == 0 || pipe.read_end.read_into(text, most) == 0))
        pipe.read_end = {};
    };
    read(output_, events[0], text_, text_.empty() ? piece : 16 * piece);
    read(errors_, events[1], tail_, piece);
    if (text_.size() > longest_process_output) throw Error("the program's output is longer than 64 MiB");
    if (tail_.size() > 2 * piece) tail_.erase(0, tail_.size() - piece);
    return events[1].revents != 0;
  }

  Watch watch_;
  Pipe output_;
  Pipe errors_;
  Process child_;
  std::string text_;
  std::string tail_;
};

}  // namespace

Value execute(const std::vector<std::string>& command, const std::optional<std::string>& input, OutputParse parse,
              const std::stop_token& stop) {
  Execution execution(command, input, stop);
  if (const std::string end = execution.wait(); !end.empty()) {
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
