#include "files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace census {

namespace fs = std::filesystem;

Listing list_files(const fs::path& root, const fs::path& database) {
  const std::string own = fs::weakly_canonical(fs::absolute(database));
  const std::vector<std::string> left_out{own, own + "-wal", own + "-shm", own + "-lock"};
  Listing listing;
  for (std::vector<fs::path> folders{fs::canonical(root)}; !folders.empty();) {
    const fs::path folder = std::move(folders.back());
    folders.pop_back();
    try {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (entry.is_symlink()) continue;
        if (entry.is_directory()) folders.push_back(entry.path());
        if (entry.is_regular_file() && std::ranges::count(left_out, entry.path().native()) == 0)
          listing.files.push_back(entry.path());
      }
    } catch (const fs::filesystem_error& error) {
      listing.problems.push_back(folder.native() + ": " + error.code().message());
    }
  }
  std::ranges::sort(listing.files);
  return listing;
}

File::File(std::string path) : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail();
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void File::fail() const { throw std::system_error(errno, std::generic_category(), path_); }

std::uint64_t File::size() const {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) fail();
  return static_cast<std::uint64_t>(status.st_size);
}

std::string File::read(std::uint64_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  std::size_t done = 0;
  while (done < size) {
    const ssize_t got = pread(descriptor_, &bytes[done], size - done, static_cast<off_t>(offset + done));
    if (got < 0) fail();
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

}  // namespace census
