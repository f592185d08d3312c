#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct sqlite3;

namespace support {

using Rows = std::vector<std::string>;

// A new folder, removed with this object.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string path(const std::string& name = "runs.db") const { return path_ + '/' + name; }
  std::vector<std::string> names() const;

 private:
  std::string path_;
};

// A connection of a user's own, through the stock library.
class Sql {
 public:
  explicit Sql(const std::string& path, bool writable = false);
  Sql(const Sql&) = delete;
  Sql& operator=(const Sql&) = delete;
  ~Sql();

  // Each row as the sqlite3 shell prints it, with NULL spelled out. Throws on an error.
  Rows rows(const std::string& sql) const;
  std::int64_t number(const std::string& sql) const { return std::stoll(rows(sql).at(0)); }

 private:
  sqlite3* handle_ = nullptr;
};

std::string read_file(const std::string& path);

}  // namespace support
