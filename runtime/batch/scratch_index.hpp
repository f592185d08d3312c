#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/record.hpp"
#include "state/encoding/binary.hpp"
#include "trace/store/sqlite.hpp"

namespace cellflow::detail {

// The base of tables that are looked up by RecordKey. A table lives in a temporary SQLite file, so that its size costs
// no memory. Its functions throw TraceError.
//
// Threads: one at a time.
class ScratchDatabase {
 protected:
  explicit ScratchDatabase(const char* table) {
    connection_.execute("PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = -24000; BEGIN");
    connection_.execute(table);
  }

  Connection connection_{"", Connection::Mode::read_write, {}};
};

// Maps keys to saved values. It is filled first, and then read. If a key has several values, find() returns the last.
class ScratchIndex : private ScratchDatabase {
 public:
  ScratchIndex() : ScratchDatabase("CREATE TABLE saved (key BLOB, value BLOB)") {}

  void add(std::string_view key, std::string_view value) {
    insert_.run(Blob{key}, Blob{value});
    filter_[filter_position(key)] = true;
    is_used_.push_back(false);
  }

  std::optional<std::string> find(const RecordKey& key) {
    if (!filter_[filter_position(key.bytes())]) return std::nullopt;
    if (!indexed_) {
      indexed_ = true;
      connection_.execute("CREATE INDEX by_key ON saved (key)");
    }
    std::optional<std::string> value;
    select_.with(Blob{key.bytes()});
    while (select_.next_row()) {
      if (!value) value.emplace(select_.text(0));
      is_used_[static_cast<std::size_t>(select_.integer(1))] = true;
    }
    select_.reset();
    return value;
  }

  // Calls `visit` with each key that find() was never asked for, and its value, in the order of their adding.
  template <class Visit>
  void for_each_unused(Visit visit) {
    Statement all(connection_, "SELECT key, value FROM saved ORDER BY rowid");
    for (std::size_t position = 0; all.next_row(); ++position) {
      if (!is_used_[position]) visit(all.text(0), all.text(1));
    }
  }

 private:
  static constexpr std::size_t filter_size = std::size_t{1} << 24U;

  static std::size_t filter_position(std::string_view key) { return ByteReader(key).fixed() % filter_size; }

  // A key is a hash, so this bit set tells of most absent keys that they are absent, without a query.
  std::vector<bool> filter_ = std::vector<bool>(filter_size);
  Statement insert_{connection_, "INSERT INTO saved VALUES (?, ?)"};
  Statement select_{connection_, "SELECT value, rowid - 1 FROM saved WHERE key = ? ORDER BY rowid DESC"};
  std::vector<bool> is_used_;  // for each row
  bool indexed_ = false;
};

}  // namespace cellflow::detail
