#include "trace/store/writer_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cellflow/error.hpp>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

namespace cellflow::detail {
namespace {

bool still_named(int descriptor, const std::string& path) noexcept {
  struct stat opened = {};
  struct stat named = {};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

}  // namespace

WriterLock::WriterLock(const std::string& database) : path_(database + "-lock") {
  // After a kill, a child that was just starting holds its copy of the lock for a moment.
  const auto last_try = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  // A writer that is closing removes the lock file, so a lock is valid only if the path still names the locked file.
  for (;;) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) throw TraceError(database + ": cannot write there: " + std::generic_category().message(errno));
    struct flock whole_file = {};
    whole_file.l_type = F_WRLCK;
    if (fcntl(descriptor_, F_OFD_SETLK, &whole_file) != 0) {
      const int error = errno;
      close(descriptor_);
      if (error != EAGAIN && error != EACCES) {
        throw TraceError(database + ": cannot lock it: " + std::generic_category().message(error));
      }
      if (std::chrono::steady_clock::now() > last_try) {
        throw TraceError(database +
                         ": another Runtime or process is writing it; share one Runtime, or use another file");
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    if (still_named(descriptor_, path_)) return;
    close(descriptor_);
  }
}

bool WriterLock::is_held(const std::string& database) {
  const int descriptor = open((database + "-lock").c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno != ENOENT;
  struct flock whole_file = {};
  whole_file.l_type = F_RDLCK;
  const bool free = fcntl(descriptor, F_OFD_GETLK, &whole_file) == 0 && whole_file.l_type == F_UNLCK;
  close(descriptor);
  return !free;
}

WriterLock::~WriterLock() {
  if (still_named(descriptor_, path_)) unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace cellflow::detail
