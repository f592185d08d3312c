#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace cellflow::detail {

// The text of one workflow file.
struct SourceFile {
  // Throws Error. The message does not name the file.
  static std::shared_ptr<const SourceFile> read(const std::string& path);

  // Returns the line that holds the byte at `offset`, without its line feed.
  std::string_view line_at(std::size_t offset) const noexcept;

  std::string path;
  std::string text;  // UTF-8, with lines that end in a line feed
};

// A location in a workflow file.
struct Where {
  // Returns "file:line:column: message".
  std::string says(const std::string& message) const;

  // Throws a WorkflowError with the text of says().
  [[noreturn]] void fail(const std::string& message) const;

  std::shared_ptr<const SourceFile> file;
  std::size_t offset = 0;
};

}  // namespace cellflow::detail
