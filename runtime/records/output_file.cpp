#include "runtime/records/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/text/text_fields.hpp"
#include "trace/store/resolved_path.hpp"

namespace cellflow::detail {
namespace {

namespace fs = std::filesystem;

std::string path_of(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

// Returns the descriptor of this process that a path such as /dev/fd/3 stands for, if any. Opening such a path would
// open the file anew, and so lose the position and the appending mode that the shell has set up.
std::optional<int> descriptor_named(fs::path path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  constexpr int most_links = 40;
  std::error_code failure;
  for (int links = 0; links < most_links && !failure; ++links) {
    const fs::path folder = fs::absolute(path).parent_path();
    if (fs::equivalent(folder, "/proc/self/fd", failure)) {
      const std::optional<std::int64_t> number = parse_plain_int(path.filename().string());
      return number && *number >= 0 && *number <= INT_MAX ? std::optional(static_cast<int>(*number)) : std::nullopt;
    }
    path = folder / fs::read_symlink(path, failure);
  }
  return std::nullopt;
}

// Runs `action`, and turns its errors into OutputErrors that start with the output's name.
template <class Action>
void with_output_errors(const std::string& name, Action action) {
  try {
    action();
  } catch (const OutputClosed&) {
    throw;
  } catch (const fs::filesystem_error& error) {
    throw OutputError(name + ": " + error.code().message());
  } catch (const Error& error) {
    throw OutputError(name + ": " + error.what());
  }
}

}  // namespace

OutputFile::OutputFile(const std::string& path)
    : name_(path == "-" ? "standard output" : path), compressor_(Compressor::for_name(path)) {
  with_output_errors(name_, [&] { open_path(path); });
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::open_path(const std::string& path) {
  if (const std::optional<int> number = descriptor_named(path)) {
    // This process opens all its own files with FD_CLOEXEC, so any other descriptor is one that it was given.
    if (fcntl(*number, F_GETFD) != 0) throw Error("that descriptor is not open");
    open_stream(*number);
  } else if (fs::exists(path) && !fs::is_regular_file(path)) {
    const Descriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC), "cannot write it");
    open_stream(stream.number());
  } else {
    target_ = resolved_path(path);
    open_temporary();
  }
}

// A pipe is reopened through /proc. Setting O_NONBLOCK on a duplicate would affect every process that shares the pipe.
void OutputFile::open_stream(int number) {
  struct stat status = {};
  if (fstat(number, &status) != 0) throw_system_error("cannot write it", errno);
  const int reopened = S_ISFIFO(status.st_mode) ? open(path_of(number).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
  file_ = {reopened >= 0 ? reopened : fcntl(number, F_DUPFD_CLOEXEC, 0), "cannot write it"};
  may_block_ = reopened < 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(number) == 1);
}

// The temporary file is created without a name, so that not even SIGKILL leaves it behind. On a file system that does
// not support O_TMPFILE, the file gets a name from the start.
void OutputFile::open_temporary() {
  struct stat old = {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces && access(target_.c_str(), W_OK) != 0) throw_system_error("cannot write it", errno);
  const int unnamed =
      fs::exists("/proc/self/fd") ? open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
  if (unnamed >= 0) {
    file_ = {unnamed, {}};
  } else {
    name_temporary();
  }
  if (replaces) fchmod(file_.number(), old.st_mode & 0777U);
}

// Gives the temporary file an unused name in the target's directory. Creates the file if it is not open yet.
void OutputFile::name_temporary() {
  for (unsigned attempt = 0;; ++attempt) {
    const fs::path name =
        target_.parent_path() / (".cellflow-" + std::to_string(getpid()) + '-' + std::to_string(attempt) + ".part");
    const bool is_open = file_.number() >= 0;
    const int made = is_open
                         ? linkat(AT_FDCWD, path_of(file_.number()).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW)
                         : open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (made < 0 && errno == EEXIST) continue;
    if (made < 0) throw_system_error("cannot write there", errno);
    if (!is_open) file_ = {made, {}};
    temporary_ = name;
    return;
  }
}

void OutputFile::write_bytes(std::string_view bytes, const std::stop_token& stop) {
  bool must_wait = false;
  while (!bytes.empty()) {
    if (must_wait || may_block_) Poller(stop).wait(file_, POLLOUT);
    // After poll(), a blocking pipe is only sure to accept PIPE_BUF bytes without waiting.
    const std::size_t size = may_block_ ? std::min<std::size_t>(bytes.size(), PIPE_BUF) : bytes.size();
    const ssize_t written = ::write(file_.number(), bytes.data(), size);
    must_wait = written < 0;
    if (written < 0 && errno == EPIPE) throw OutputClosed(name_ + " is closed");
    if (written < 0 && errno != EAGAIN && errno != EINTR) throw_system_error("cannot write it", errno);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

// This only leaves less for complete() to wait for, which also reports any failure.
void OutputFile::start_writing_back(std::size_t new_bytes) noexcept {
  constexpr std::size_t least_at_once = std::size_t{8} << 20U;
  unsynced_bytes_ += new_bytes;
  if (target_.empty() || unsynced_bytes_ < least_at_once) return;
  sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
  unsynced_bytes_ = 0;
}

void OutputFile::write(std::string_view bytes, const std::stop_token& stop) {
  with_output_errors(name_, [&] {
    std::string compressed;
    if (compressor_) compressor_->compress(bytes, /*is_last=*/false, compressed);
    if (compressor_) bytes = compressed;
    write_bytes(bytes, stop);
    start_writing_back(bytes.size());
  });
}

void OutputFile::complete() {
  if (is_complete_) return;
  with_output_errors(name_, [&] {
    std::string compressed;
    if (compressor_) compressor_->compress({}, /*is_last=*/true, compressed);
    write_bytes(compressed, {});
    if (!target_.empty() && fdatasync(file_.number()) != 0) throw_system_error("cannot write it", errno);
  });
  is_complete_ = true;
}

void OutputFile::commit() {
  complete();
  if (target_.empty()) return;
  with_output_errors(name_, [&] {
    if (temporary_.empty()) name_temporary();
    fs::rename(temporary_, target_);
    temporary_.clear();
  });
}

fs::path OutputFile::scratch_folder() const {
  return target_.empty() ? fs::temp_directory_path() : target_.parent_path();
}

}  // namespace cellflow::detail
