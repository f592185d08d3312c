#include "support/database.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace support {

Folder::Folder() : path_(std::filesystem::temp_directory_path() / "cellflow-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> Folder::names() const {
  std::vector<std::string> found;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) found.push_back(entry.path().filename());
  std::ranges::sort(found);
  return found;
}

Sql::Sql(const std::string& path, bool writable) {
  sqlite3_open_v2(path.c_str(), &handle_, writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY,
                  nullptr);
  sqlite3_busy_timeout(handle_, 30'000);
}

Sql::~Sql() { sqlite3_close(handle_); }

Rows Sql::rows(const std::string& sql) const {
  const auto add_row = [](void* rows, int columns, char** values, char** /*names*/) {
    std::string& row = static_cast<Rows*>(rows)->emplace_back();
    for (int i = 0; i < columns; ++i)
      row += std::string(i == 0 ? "" : "|") + (values[i] != nullptr ? values[i] : "NULL");
    return 0;
  };
  Rows rows;
  if (sqlite3_exec(handle_, sql.c_str(), add_row, &rows, nullptr) != SQLITE_OK) {
    throw std::runtime_error(sql + ": " + sqlite3_errmsg(handle_));
  }
  return rows;
}

std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace support
