// Thin wrappers that own SQLite's handles. Every failure throws a SqliteError that names the file.
#pragma once

#include <cellflow/duration.hpp>
#include <cellflow/error.hpp>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace cellflow::detail {

class SqliteError : public TraceError {
 public:
  SqliteError(const std::string& message, int code) : TraceError(message), code_(code) {}
  int code() const noexcept { return code_; }  // SQLite's primary result code

 private:
  int code_;
};

// Threads: only one at a time may use a Connection and its Statements.
class Connection {
 public:
  enum class Mode : std::uint8_t {
    read_write,  // makes the file if it is missing
    read_only,
    peek,  // reads only the main file, takes no lock, and creates no file beside it
  };

  Connection(std::string path, Mode mode, Duration lock_timeout);

  void execute(const char* sql);
  std::int64_t integer(const char* sql);  // the first column of the first row
  std::int64_t last_row_id() const noexcept;

  // Sets whether closing the connection copies the WAL into the main file, which is a write.
  void checkpoint_on_close(bool enabled) noexcept;

  const std::string& path() const noexcept { return path_; }
  std::string wal_path() const;

 private:
  friend class Statement;

  void check(int result) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

struct Blob {
  std::string_view bytes;
};

// A prepared SQL statement.
class Statement {
 public:
  Statement(Connection& connection, const char* sql);

  // Restarts the statement with these parameters. Text is borrowed until the last next_row(), and a null pointer binds
  // NULL.
  template <class... Parameters>
  Statement& with(const Parameters&... parameters) {
    reset();
    int position = 0;
    (bind(++position, parameters), ...);
    return *this;
  }

  // Ends the query early, so that it holds no lock.
  void reset() noexcept;

  // Advances to the next row, and returns whether there is one. After the last row the statement holds no lock.
  bool next_row();

  template <class... Parameters>
  void run(const Parameters&... parameters) {
    with(parameters...);
    while (next_row()) {
    }
  }

  // Runs the query and returns the first column of the first row, if there is a row.
  template <class... Parameters>
  std::optional<std::int64_t> find(const Parameters&... parameters) {
    const std::optional<std::int64_t> found = with(parameters...).next_row() ? optional_integer(0) : std::nullopt;
    reset();
    return found;
  }

  std::int64_t integer(int column) const noexcept;
  std::optional<std::int64_t> optional_integer(int column) const noexcept;
  std::optional<double> optional_real(int column) const noexcept;
  // Call is_integer() and is_blob() before the column is read as another type, because that read may convert it.
  bool is_integer(int column) const noexcept;
  bool is_blob(int column) const noexcept;
  std::string_view text(int column) const noexcept;  // empty for NULL; valid until the next next_row()

 private:
  void bind(int position, std::nullopt_t);
  void bind(int position, std::string_view text);
  void bind(int position, const std::string& text) { bind(position, std::string_view(text)); }
  void bind(int position, const char* text) { bind(position, std::string_view(text)); }
  void bind(int position, Blob blob);
  void bind_integer(int position, std::int64_t number);

  void bind(int position, std::integral auto number) { bind_integer(position, static_cast<std::int64_t>(number)); }

  template <class T>
  void bind(int position, const T* parameter) {
    if (parameter != nullptr) {
      bind(position, *parameter);
    } else {
      bind(position, std::nullopt);
    }
  }

  Connection& connection_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace cellflow::detail
