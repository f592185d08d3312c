// `cellflow report` and `cellflow export`.
#include <cellflow/error.hpp>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <ostream>
#include <streambuf>
#include <string>

#include "runtime/cli/distinct_files.hpp"
#include "runtime/cli/inspect_commands.hpp"
#include "runtime/records/output_file.hpp"

namespace cellflow::detail {
namespace {

// Lets a std::ostream write to an OutputFile, in large blocks.
class FileBuffer final : public std::streambuf {
 public:
  explicit FileBuffer(const std::string& path) : file_(path) {}

  std::size_t size() const noexcept { return size_; }

  void commit() {
    file_.write(text_, {});
    file_.commit();
  }

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize size) override {
    constexpr std::size_t buffered_bytes = std::size_t{256} * 1024;
    text_.append(bytes, static_cast<std::size_t>(size));
    size_ += static_cast<std::size_t>(size);
    if (text_.size() < buffered_bytes) return size;
    file_.write(text_, {});
    text_.clear();
    return size;
  }

  OutputFile file_;
  std::string text_;
  std::size_t size_ = 0;
};

}  // namespace

std::string export_command(const InspectFlags& flags) {
  if (flags.format != ExportFormat::otlp && flags.otlp.spans_per_line != OtlpOptions().spans_per_line)
    throw Error("--spans-per-line needs --format otlp");
  check_not_the_database(flags.output, flags.database);
  const TraceReader trace(flags.database);
  const std::int64_t run = chosen_run(trace, flags).id;
  FileBuffer file(flags.output);
  std::ostream out(&file);
  // With this setting, the stream rethrows the OutputFile's own exception.
  out.exceptions(std::ios::badbit);
  switch (flags.format) {
    case ExportFormat::report: trace.write_report(run, out); break;
    case ExportFormat::chrome: trace.write_chrome_trace(run, out); break;
    case ExportFormat::otlp: trace.write_otlp(run, out, flags.otlp); break;
  }
  file.commit();
  constexpr std::size_t usual_request_limit = std::size_t{20} << 20U;
  const bool is_one_request = flags.format == ExportFormat::otlp && flags.otlp.spans_per_line == SIZE_MAX;
  if (is_one_request && file.size() > usual_request_limit)
    std::cerr << "cellflow: note: this is one request of over 20 MiB, which collectors refuse; split it with "
                 "--spans-per-line\n";
  return "";
}

}  // namespace cellflow::detail
