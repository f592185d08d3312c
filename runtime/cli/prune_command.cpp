// `cellflow prune`.
#include <cellflow/runtime.hpp>

#include "runtime/cli/clock_text.hpp"
#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "trace/store/checkpoint_store.hpp"
#include "trace/store/format.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

struct Census {
  explicit Census(Connection& connection) {
    runs = connection.integer("SELECT count(*) FROM stored_runs");
    bytes = connection.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    Statement count(connection, "SELECT count(*) FROM stored_checkpoints WHERE kind = ?");
    batches = count.find(static_cast<int>(RowKind::batch)).value_or(0);
    durable_runs = count.find(static_cast<int>(RowKind::run_status)).value_or(0);
  }

  std::int64_t runs;
  std::int64_t bytes;
  std::int64_t batches;
  std::int64_t durable_runs;
};

// By id, since runs overlap in time. Returns when the first of those that are left started.
Time keep_newest(const std::string& path, std::uint64_t runs) {
  WritableDatabase database(path, TraceOptions().lock_timeout);
  Connection& connection = database.connection();
  connection.execute("BEGIN IMMEDIATE");
  const std::optional<std::int64_t> last =
      Statement(connection, "SELECT id FROM stored_runs ORDER BY id DESC LIMIT 1 OFFSET ?").find(runs);
  Statement(connection, "DELETE FROM stored_spans WHERE run_id <= ?").run(last.value_or(0));
  Statement(connection, "DELETE FROM stored_runs WHERE id <= ?").run(last.value_or(0));
  connection.execute("COMMIT");
  if (!last) return {};
  const std::optional<std::int64_t> first = Statement(connection, "SELECT min(start_ns) FROM stored_runs").find();
  return first ? to_time(*first) : Time::clock::now();
}

std::string megabytes(std::int64_t bytes) { return fixed_text(static_cast<double>(bytes) / 1e6, 1) + " MB"; }

std::string some(std::int64_t count, std::string_view noun) { return counted(static_cast<std::uint64_t>(count), noun); }

}  // namespace

std::string prune_command(const InspectFlags& flags) {
  if (!flags.keep && flags.older_than.empty()) throw Error("prune needs --keep N or --older-than AGE");
  const Census before = [&] {
    try {
      ReadableDatabase database(flags.database);
      return Census(Snapshot(database).connection());
    } catch (const TraceError& error) {
      throw Error(error.what());  // it is reading that has failed
    }
  }();
  const Time cutoff =
      flags.keep ? keep_newest(flags.database, *flags.keep) : parse_period(flags.older_than, "--older-than").first;
  {
    Runtime runtime({.threads = 1, .trace = TraceOptions{.path = flags.database, .level = TraceLevel::off}});
    runtime.prune(cutoff);
    runtime.shutdown();
  }
  const Census after(WritableDatabase(flags.database, TraceOptions().lock_timeout).connection());
  if (flags.json) {
    return Value(Map{{"deleted_runs", before.runs - after.runs},
                     {"kept_runs", after.runs},
                     {"kept_durable_runs", after.durable_runs},
                     {"kept_batches", after.batches},
                     {"bytes_before", before.bytes},
                     {"bytes_after", after.bytes}})
               .to_json() +
           '\n';
  }
  std::string text = "deleted " + some(before.runs - after.runs, "run") + " and kept " + std::to_string(after.runs) +
                     "; " + megabytes(before.bytes) + " is now " + megabytes(after.bytes) + '\n';
  if (after.batches != 0) text += "kept the saved records of " + some(after.batches, "workflow") + ", for --resume\n";
  if (after.durable_runs != 0) text += "kept the checkpoints of " + some(after.durable_runs, "durable run") + '\n';
  return text;
}

}  // namespace cellflow::detail
