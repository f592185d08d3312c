#include "trace/store/sqlite.hpp"

#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace cellflow::detail {
namespace {

// `path` must be absolute.
std::string immutable_uri(const std::string& path) {
  std::string uri = "file://";
  for (const char letter : path) {
    switch (letter) {
      case '%': uri += "%25"; break;
      case '?': uri += "%3f"; break;
      case '#': uri += "%23"; break;
      default: uri += letter;
    }
  }
  return uri + "?immutable=1";
}

// Names the folder of SQLite's temporary files, for a message.
std::string temporary_file_name() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it only reads
  const auto folder_variable = [](const char* name) -> const char* { return std::getenv(name); };
  // SQLite takes the first of these that it can write to.
  for (const char* folder :
       {folder_variable("SQLITE_TMPDIR"), folder_variable("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp", "."}) {
    if (folder != nullptr && access(folder, W_OK | X_OK) == 0)
      return std::string("a temporary file in ") + folder + " (TMPDIR can name another folder)";
  }
  return "a temporary file (TMPDIR can name its folder)";
}

}  // namespace

Connection::Connection(std::string path, Mode mode, Duration lock_timeout)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close_v2) {
  const int access = mode == Mode::read_write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  const std::string name = mode == Mode::peek ? immutable_uri(path_) : path_;
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(name.c_str(), &handle, access | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, nullptr);
  handle_.reset(handle);
  check(result);
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
      std::min<std::chrono::nanoseconds>(lock_timeout.nanoseconds(), std::chrono::milliseconds(INT_MAX)));
  sqlite3_busy_timeout(handle, static_cast<int>(wait.count()));
}

void Connection::check(int result) const {
  if (result == SQLITE_OK) return;
  std::string message = (path_.empty() ? temporary_file_name() : path_) + ": " + sqlite3_errmsg(handle_.get());
  if (result == SQLITE_CORRUPT) message += "; it is damaged or cut short, so restore it, with any -wal file beside it";
  const int system_error = sqlite3_system_errno(handle_.get());
  if ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) && system_error != 0) {
    message += " (" + std::generic_category().message(system_error) + ")";
  }
  throw SqliteError(message, result);
}

std::string Connection::wal_path() const { return sqlite3_filename_wal(sqlite3_db_filename(handle_.get(), "main")); }

void Connection::execute(const char* sql) { check(sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr)); }

std::int64_t Connection::integer(const char* sql) { return Statement(*this, sql).find().value_or(0); }

std::int64_t Connection::last_row_id() const noexcept { return sqlite3_last_insert_rowid(handle_.get()); }

void Connection::checkpoint_on_close(bool enabled) noexcept {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1, nullptr);
}

Statement::Statement(Connection& connection, const char* sql)
    : connection_(connection), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* handle = nullptr;
  connection_.check(sqlite3_prepare_v2(connection_.handle_.get(), sql, -1, &handle, nullptr));
  handle_.reset(handle);
}

bool Statement::next_row() {
  const int result = sqlite3_step(handle_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) connection_.check(result);
  return result == SQLITE_ROW;
}

void Statement::reset() noexcept { sqlite3_reset(handle_.get()); }

void Statement::bind(int position, std::nullopt_t) { connection_.check(sqlite3_bind_null(handle_.get(), position)); }

void Statement::bind(int position, std::string_view text) {
  const char* data = text.empty() ? "" : text.data();  // A null pointer would bind NULL.
  connection_.check(sqlite3_bind_text64(handle_.get(), position, data, text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void Statement::bind(int position, Blob blob) {
  const char* data = blob.bytes.empty() ? "" : blob.bytes.data();  // A null pointer would bind NULL.
  connection_.check(sqlite3_bind_blob64(handle_.get(), position, data, blob.bytes.size(), SQLITE_STATIC));
}

void Statement::bind_integer(int position, std::int64_t number) {
  connection_.check(sqlite3_bind_int64(handle_.get(), position, number));
}

std::int64_t Statement::integer(int column) const noexcept { return sqlite3_column_int64(handle_.get(), column); }

std::optional<std::int64_t> Statement::optional_integer(int column) const noexcept {
  if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  return integer(column);
}

std::optional<double> Statement::optional_real(int column) const noexcept {
  if (sqlite3_column_type(handle_.get(), column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(handle_.get(), column);
}

bool Statement::is_integer(int column) const noexcept {
  return sqlite3_column_type(handle_.get(), column) == SQLITE_INTEGER;
}

bool Statement::is_blob(int column) const noexcept { return sqlite3_column_type(handle_.get(), column) == SQLITE_BLOB; }

std::string_view Statement::text(int column) const noexcept {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

}  // namespace cellflow::detail
