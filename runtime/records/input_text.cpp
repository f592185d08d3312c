#include "runtime/records/input_text.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cerrno>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace cellflow::detail {
namespace {

// A block, its records and their results fit in one core's cache together.
constexpr std::size_t usual_block_size = std::size_t{128} * 1024;

constexpr std::size_t least_first_read = 1024;

// CELLFLOW_BLOCK_BYTES is for tests and diagnosis.
std::size_t chosen_block_size() noexcept {
  const char* const setting = std::getenv("CELLFLOW_BLOCK_BYTES");  // NOLINT(concurrency-mt-unsafe): it only reads
  if (setting == nullptr) return usual_block_size;
  return std::clamp<std::size_t>(std::strtoul(setting, nullptr, 10), 1, 8 * usual_block_size);
}

// Throws Error if the input starts with the signature of a well-known binary format.
void refuse_other_formats(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, const char*>, 8> formats{{
      {"PK\3\4", "a zip file or a spreadsheet; save it as CSV"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet; save it as CSV"},
      {"PAR1\x15",
       "Parquet, which is read only from a whole file that is named, and not from a pipe or through gzip or zstd"},
      {"SQLite format 3", "a database; export its rows as JSON Lines or CSV"},
      {"\xFD\x37zXZ", "compressed with xz; pipe it through xzcat"},
      {"\x04\x22\x4D\x18", "compressed with lz4; pipe it through lz4cat"},
      {"\x1F\x9D", "compressed with compress; pipe it through zcat"},
      {"7z\xBC\xAF", "a 7-Zip archive; unpack it first"},
  }};
  if (start.size() >= 10 && start.starts_with("BZh") && start.substr(4, 6) == "1AY&SY")
    throw Error("it is compressed with bzip2; pipe it through bzcat");
  constexpr std::size_t tar_signature = 257;
  if (start.find('\0') < tar_signature && start.find("ustar", tar_signature) == tar_signature)
    throw Error("it is a tar archive; pipe it through tar -xO");
  for (const auto& [signature, what] : formats) {
    if (start.starts_with(signature)) throw Error(std::string("it is ") + what);
  }
}

// Returns the offset of the first line end at or after `from`, or npos. A line end outside quotes is preferred.
std::size_t first_line_end(std::string_view text, std::size_t from) noexcept {
  bool quoted = std::ranges::count(text.substr(0, from), '"') % 2 != 0;
  for (std::size_t at = from; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (!quoted && (text[at] == '\r' || text[at] == '\n')) return at;
  }
  return text.find_first_of("\r\n", from);
}

}  // namespace

InputText::InputText(const std::string& path, const std::string& encoding)
    : block_size_(chosen_block_size()),
      file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC),
            "cannot open it") {
  struct stat status = {};
  if (fstat(file_.number(), &status) == 0 && S_ISREG(status.st_mode)) {
    file_size_ = status.st_size;
    watch_ = std::make_unique<FileWatch>(file_, status);
  }
  const auto read_signature = [&] {
    while (start_.size() < 4 && !start_.ends_with('\n')) {
      if (!read_unzipped(start_, {})) break;
    }
  };
  read_signature();
  decompressor_ = Decompressor::for_data(start_);
  if (decompressor_) {
    compressed_ = std::exchange(start_, {});
    read_signature();
  }
  refuse_other_formats(start_);
  const char* source_encoding = encoding.empty() ? wide_encoding(start_) : encoding.c_str();
  if (source_encoding != nullptr) {
    decoder_.emplace(source_encoding);
    const std::string encoded = std::exchange(start_, {});
    decoder_->decode(encoded, start_);
  }

  surely_utf8_ = decoder_ || start_.starts_with(utf8_mark);
  while (start_.starts_with(utf8_mark)) start_.erase(0, utf8_mark.size());
}

bool InputText::read_file(std::string& out, const std::stop_token& stop) {
  if (ended_) return false;
  if (!file_size_) Poller(stop).wait(file_, POLLIN);
  // The start of the input tells its format, so that is read in one piece whatever the block size.
  const std::size_t size =
      file_.read_into(out, file_read_ == 0 ? std::max(block_size_, least_first_read) : block_size_);
  if (watch_ && size != 0)
    watch_->note_bytes(watch_->next_range(size), std::string_view(out).substr(out.size() - size));
  file_read_ += size;
  ended_ = size == 0;
  return !ended_;
}

bool InputText::read_unzipped(std::string& out, const std::stop_token& stop) {
  if (!decompressor_) return read_file(out, stop);
  while (!decompressor_->decompress(compressed_, out)) {
    if (read_file(compressed_, stop)) continue;
    decompressor_->check_complete();
    return false;
  }
  return true;
}

bool InputText::read_decoded(std::string& out, const std::stop_token& stop) {
  if (!decoder_) return read_unzipped(out, stop);
  std::string bytes;
  const bool more = read_unzipped(bytes, stop);
  decoder_->decode(bytes, out);  // NOLINT(bugprone-unchecked-optional-access): checked above
  return more;
}

// Sets lines_end_in_return_ from the end of the first line, if `out` has a line end at or after `from`. A line feed
// may still follow a carriage return, so this function can append more text to `out`.
void InputText::detect_line_ends(std::string& out, std::size_t from, const std::stop_token& stop) {
  const std::size_t end = first_line_end(out, from);
  if (end == std::string::npos) return;
  while (out.size() <= end + 2 && out.find_first_not_of('\r', end) == std::string::npos) {
    if (!read_decoded(out, stop)) break;
  }
  const std::string_view ending = std::string_view(out).substr(end);
  lines_end_in_return_ = !ending.starts_with('\n') && !ending.starts_with("\r\n") && !ending.starts_with("\r\r\n");
}

bool InputText::read(std::string& out, const std::stop_token& stop) {
  const std::size_t before = out.size();
  const bool more = !start_.empty() || read_decoded(out, stop);
  out += std::exchange(start_, {});
  if (!lines_end_in_return_.has_value()) detect_line_ends(out, before, stop);
  if (lines_end_in_return_ == true)
    std::replace(out.begin() + static_cast<std::ptrdiff_t>(before), out.end(), '\r', '\n');
  return more;
}

std::optional<FileRange> InputText::skip_block() {
  const bool is_plain = !decompressor_ && !decoder_ && lines_end_in_return_ == false && start_.empty();
  if (!is_plain || ended_ || !file_size_) return std::nullopt;
  if (watch_->position() + block_size_ > *file_size_) return std::nullopt;
  if (lseek(file_.number(), static_cast<off_t>(block_size_), SEEK_CUR) < 0) return std::nullopt;
  file_read_ += block_size_;
  return watch_->next_range(block_size_);
}

void InputText::read_range(const FileRange& range, std::string& out) const {
  read_file_range(file_, range, out);
  watch_->note_bytes(range, out);
}

void InputText::check_unchanged() const {
  if (watch_) watch_->check();
}

bool InputText::is_ready() const noexcept {
  pollfd event{.fd = file_.number(), .events = POLLIN, .revents = 0};
  return file_size_ || poll(&event, 1, 0) == 1;
}

std::optional<double> InputText::progress() const noexcept {
  if (!file_size_ || *file_size_ == 0) return std::nullopt;
  return static_cast<double>(file_read_) / static_cast<double>(*file_size_);
}

}  // namespace cellflow::detail
