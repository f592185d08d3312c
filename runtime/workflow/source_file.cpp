#include "runtime/workflow/source_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cellflow/workflow.hpp>
#include <utility>

#include "runtime/records/descriptor.hpp"
#include "runtime/text/characters.hpp"
#include "runtime/text/encoding.hpp"

namespace cellflow::detail {

std::shared_ptr<const SourceFile> SourceFile::read(const std::string& path) {
  constexpr std::size_t largest = std::size_t{1} << 20U;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), "cannot open it");
  std::string bytes;
  while (file.read_into(bytes, largest) != 0) {
    if (bytes.size() > largest) throw Error("a workflow file is at most 1 MiB");
  }
  const char* wide = wide_encoding(bytes);
  if (wide != nullptr || !is_utf8(bytes)) bytes = Decoder(wide != nullptr ? wide : "WINDOWS-1252").whole(bytes);
  if (bytes.find('\0') != std::string::npos) throw Error("it is not text, so it cannot be a workflow");

  // Drop the byte order mark, and turn CR LF and a lone CR into LF.
  std::string text;
  const std::size_t start = bytes.starts_with(utf8_mark) ? utf8_mark.size() : 0;
  for (std::size_t at = start; at < bytes.size(); ++at) {
    if (bytes[at] == '\r' && bytes[at + 1] == '\n') continue;
    text += bytes[at] == '\r' ? '\n' : bytes[at];
  }
  return std::make_shared<const SourceFile>(SourceFile{path, std::move(text)});
}

std::string_view SourceFile::line_at(std::size_t offset) const noexcept {
  offset = std::min(offset, text.size());
  const std::size_t start = offset == 0 ? 0 : text.rfind('\n', offset - 1) + 1;
  return std::string_view(text).substr(start, text.find('\n', offset) - start);
}

std::string Where::says(const std::string& message) const {
  const std::string_view before = std::string_view(file->text).substr(0, offset);
  const std::size_t column = cel::count_characters(before.substr(before.rfind('\n') + 1)) + 1;
  return file->path + ':' + std::to_string(std::ranges::count(before, '\n') + 1) + ':' + std::to_string(column) + ": " +
         message;
}

void Where::fail(const std::string& message) const { throw WorkflowError(says(message)); }

}  // namespace cellflow::detail
