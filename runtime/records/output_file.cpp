#include "runtime/records/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "trace/store/resolved_path.hpp"

namespace cellflow::detail {
namespace {

namespace fs = std::filesystem;

std::string path_of(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

template <class Action>
void naming(const std::string& name, Action action) {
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

OutputFile::OutputFile(const std::string& path) : name_(path == "-" ? "standard output" : path) {
  naming(name_, [&] {
    if (path == "-" || path == "/dev/stdout" || path == "/dev/stderr")
      return open_stream(path == "/dev/stderr" ? STDERR_FILENO : STDOUT_FILENO);
    if (fs::exists(path) && !fs::is_regular_file(path))
      return open_stream(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC), "cannot write it").number());
    target_ = resolved_path(path);
    open_draft();
  });
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

// A pipe is opened again, since not blocking must not be forced on whoever else has it.
void OutputFile::open_stream(int number) {
  struct stat status = {};
  if (fstat(number, &status) != 0) throw_system_error("cannot write it", errno);
  const int own = S_ISFIFO(status.st_mode) ? open(path_of(number).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
  file_ = {own >= 0 ? own : fcntl(number, F_DUPFD_CLOEXEC, 0), "cannot write it"};
  may_block_ = own < 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(number) == 1);
}

// With no name, not even SIGKILL leaves it behind. Some file systems cannot do that.
void OutputFile::open_draft() {
  struct stat old = {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces && access(target_.c_str(), W_OK) != 0) throw_system_error("cannot write it", errno);
  const int unnamed =
      fs::exists("/proc/self/fd") ? open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
  unnamed >= 0 ? static_cast<void>(file_ = {unnamed, {}}) : name_draft();
  if (replaces) fchmod(file_.number(), old.st_mode & 0777U);
}

void OutputFile::name_draft() {
  for (unsigned attempt = 0;; ++attempt) {
    const fs::path name =
        target_.parent_path() / (".cellflow-" + std::to_string(getpid()) + '-' + std::to_string(attempt) + ".part");
    const bool exists = file_.number() >= 0;
    const int made = exists
                         ? linkat(AT_FDCWD, path_of(file_.number()).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW)
                         : open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (made < 0 && errno == EEXIST) continue;
    if (made < 0) throw_system_error("cannot write there", errno);
    if (!exists) file_ = {made, {}};
    draft_ = name;
    return;
  }
}

void OutputFile::write(std::string_view bytes, const std::stop_token& stop) {
  naming(name_, [&] {
    for (bool full = false; !bytes.empty();) {
      if (full || may_block_) Watch(stop).wait(file_, POLLOUT);
      const ssize_t written = ::write(file_.number(), bytes.data(),
                                      may_block_ ? std::min<std::size_t>(bytes.size(), PIPE_BUF) : bytes.size());
      full = written < 0;
      if (written < 0 && errno == EPIPE) throw OutputClosed(name_ + " is closed");
      if (written < 0 && errno != EAGAIN && errno != EINTR) throw_system_error("cannot write it", errno);
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  });
}

void OutputFile::commit() {
  if (target_.empty()) return;
  naming(name_, [&] {
    if (fdatasync(file_.number()) != 0) throw_system_error("cannot write it", errno);
    if (draft_.empty()) name_draft();
    fs::rename(draft_, target_);
    draft_.clear();
  });
}

}  // namespace cellflow::detail
