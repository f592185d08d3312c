#include "runtime/records/input_text.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>

namespace cellflow::detail {
namespace {

constexpr std::size_t piece = std::size_t{128} * 1024;

void refuse_other_formats(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, const char*>, 7> formats{{
      {"PK\3\4", "a zip file or a spreadsheet; save it as CSV"},
      {"\xD0\xCF\x11\xE0", "a spreadsheet; save it as CSV"},
      {"PAR1\x15", "Parquet; convert it to JSON Lines or CSV"},
      {"SQLite format 3", "a database; export its rows as JSON Lines or CSV"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd; pipe it through zstdcat"},
      {"\xFD\x37zXZ", "compressed with xz; pipe it through xzcat"},
      {"BZh91AY", "compressed with bzip2; pipe it through bzcat"},
  }};
  for (const auto& [mark, what] : formats) {
    if (start.starts_with(mark)) throw Error(std::string("it is ") + what);
  }
}

// One outside quotes, if there is any.
std::size_t first_line_end(std::string_view text, std::size_t from) noexcept {
  bool quoted = std::ranges::count(text.substr(0, from), '"') % 2 != 0;
  for (std::size_t at = from; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (!quoted && (text[at] == '\r' || text[at] == '\n')) return at;
  }
  return text.find_first_of("\r\n", from);
}

}  // namespace

class InputText::Inflater {
 public:
  explicit Inflater(std::string first) : input(std::move(first)) {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Whether it has appended anything. If not, all of `input` is used up. A file can have several members.
  bool inflate_into(std::string& out) {
    const std::size_t before = out.size();
    out.resize(before + piece);
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data() + before);
    stream_.avail_out = piece;
    for (int status = Z_OK; status != Z_BUF_ERROR && stream_.avail_out != 0 && (in_member || stream_.avail_in != 0);) {
      status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_BUF_ERROR && status != Z_STREAM_END) throw Error("the gzip data is damaged");
      in_member = status != Z_STREAM_END;
      if (!in_member) inflateReset(&stream_);
    }
    input.erase(0, input.size() - stream_.avail_in);
    out.resize(out.size() - stream_.avail_out);
    return out.size() != before;
  }

  std::string input;
  bool in_member = true;

 private:
  z_stream stream_{};
};

InputText::InputText(const std::string& path, const std::string& encoding)
    : file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC),
            "cannot open it") {
  struct stat status = {};
  if (fstat(file_.number(), &status) == 0 && S_ISREG(status.st_mode)) file_size_ = status.st_size;
  const auto read_marks = [&] {
    while (start_.size() < 4 && !start_.ends_with('\n') && read_unzipped(start_, {})) {
    }
  };
  read_marks();
  if (start_.starts_with("\x1F\x8B")) {
    inflater_ = std::make_unique<Inflater>(std::exchange(start_, {}));
    read_marks();
  }
  refuse_other_formats(start_);
  if (const char* named = encoding.empty() ? wide_encoding(start_) : encoding.c_str())
    decoder_.emplace(named).decode(std::exchange(start_, {}), start_);

  surely_utf8_ = decoder_ || start_.starts_with(utf8_mark);
  while (start_.starts_with(utf8_mark)) start_.erase(0, utf8_mark.size());
}

InputText::~InputText() = default;

bool InputText::read_file(std::string& out, const std::stop_token& stop) {
  if (ended_) return false;
  if (!file_size_) Watch(stop).wait(file_, POLLIN);
  const std::size_t size = file_.read_into(out, piece);
  file_read_ += size;
  ended_ = size == 0;
  return !ended_;
}

bool InputText::read_unzipped(std::string& out, const std::stop_token& stop) {
  if (!inflater_) return read_file(out, stop);
  while (!inflater_->inflate_into(out)) {
    if (read_file(inflater_->input, stop)) continue;
    if (inflater_->in_member) throw Error("the gzip data is cut short");
    return false;
  }
  return true;
}

bool InputText::read_decoded(std::string& out, const std::stop_token& stop) {
  if (!decoder_) return read_unzipped(out, stop);
  std::string bytes;
  const bool more = read_unzipped(bytes, stop);
  decoder_->decode(bytes, out);
  return more;
}

bool InputText::read(std::string& out, const std::stop_token& stop) {
  const std::size_t before = out.size();
  const bool more = !start_.empty() || read_decoded(out, stop);
  out += std::exchange(start_, {});
  // The end of the first line tells.
  if (const std::size_t end = lines_end_in_return_.has_value() ? std::string::npos : first_line_end(out, before);
      end != std::string::npos) {
    while (out.size() <= end + 2 && out.find_first_not_of('\r', end) == std::string::npos && read_decoded(out, stop)) {
    }
    const std::string_view ending = std::string_view(out).substr(end);
    lines_end_in_return_ = !ending.starts_with('\n') && !ending.starts_with("\r\n") && !ending.starts_with("\r\r\n");
  }
  if (lines_end_in_return_ == true)
    std::replace(out.begin() + static_cast<std::ptrdiff_t>(before), out.end(), '\r', '\n');
  return more;
}

std::optional<double> InputText::progress() const noexcept {
  if (!file_size_ || *file_size_ == 0) return std::nullopt;
  return static_cast<double>(file_read_) / static_cast<double>(*file_size_);
}

}  // namespace cellflow::detail
