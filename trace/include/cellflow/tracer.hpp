#pragma once

#include <cellflow/duration.hpp>
#include <cellflow/error.hpp>
#include <cellflow/state.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace cellflow {

namespace detail {
class TraceWriter;
}

enum class TraceLevel : std::uint8_t {
  off,     // no spans
  memory,  // spans are kept with their State
  spans,   // spans go to the database
  values,  // spans go to the database, with their inputs and outputs
  totals,  // each node's counts and times go to the database, and only the spans that fail or are cancelled
};

// What a thread does with a span when the queue to the writer is full.
enum class WhenFull : std::uint8_t { wait, drop };

struct TraceOptions {
  // The SQLite file, which is created if it is missing. Every run gets a row in `runs`, at any level.
  std::string path{};

  // Unset means `spans` with a path, and `off` without one.
  std::optional<TraceLevel> level{};

  WhenFull when_full = WhenFull::wait;

  // How many spans may wait for the writer, in whole blocks of 512.
  std::size_t queue_spans = 65'536;

  // A recorded value whose JSON is longer is cut.
  std::size_t max_value_bytes = 1024;

  // How long the writer waits for a lock that another connection holds, before it fails.
  Duration lock_timeout = std::chrono::seconds(60);

  // Called on the writer's thread, once for each failure of the writer. It must not use the Runtime or Tracer.
  std::function<void(const TraceError&)> on_error{};
};

// Traces standalone States into a database. A Runtime does the same for its runs and needs no Tracer.
//
//   Tracer tracer({.path = "runs.db"});
//   State state = tracer.start(schema);
//   state.record({.node = "chat.answer", .usage = {.model = "small", .prompt_tokens = 12}});
//
// Threads: any number may call anything at once.
class Tracer {
 public:
  // Throws TraceError if the file cannot be opened, has another writer, is not a cellflow database, or is in a newer
  // format.
  explicit Tracer(TraceOptions options);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  // Commits what was recorded. The file stays open until every State that this Tracer started has been destroyed too.
  ~Tracer();

  // Returns a State that is stored as one run in the database. The run lasts until the State is destroyed.
  State start(const Schema& schema, StateOptions options = {});

  // Returns once everything recorded before the call is committed. Throws TraceError if the writer has failed.
  void flush();

 private:
  std::shared_ptr<detail::TraceWriter> writer_;
};

}  // namespace cellflow
