// `cellflow report` and `cellflow export`.
#include <cellflow/error.hpp>
#include <cstddef>
#include <cstdint>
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

  void commit() {
    file_.write(text_, {});
    file_.commit();
  }

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize size) override {
    constexpr std::size_t buffered_bytes = std::size_t{256} * 1024;
    text_.append(bytes, static_cast<std::size_t>(size));
    if (text_.size() < buffered_bytes) return size;
    file_.write(text_, {});
    text_.clear();
    return size;
  }

  OutputFile file_;
  std::string text_;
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
  return "";
}

}  // namespace cellflow::detail
