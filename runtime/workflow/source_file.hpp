#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace cellflow::detail {

struct SourceFile {
  // Throws Error, without naming the file.
  static std::shared_ptr<const SourceFile> read(const std::string& path);

  std::string_view line_at(std::size_t offset) const noexcept;

  std::string path;
  std::string text;  // UTF-8, with lines that end in a line feed
};

// A place in a workflow file.
struct Where {
  // "file:line:column: message".
  std::string says(const std::string& message) const;

  // Throws that as a WorkflowError.
  [[noreturn]] void fail(const std::string& message) const;

  std::shared_ptr<const SourceFile> file;
  std::size_t offset = 0;
};

}  // namespace cellflow::detail
