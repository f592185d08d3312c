// `cellflow prune`.
#include <cellflow/error.hpp>
#include <cellflow/runtime.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/cli/clock_text.hpp"
#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "trace/store/checkpoint_store.hpp"
#include "trace/store/format.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

// The size of a database, and how many runs and batches it holds.
struct DatabaseCounts {
  explicit DatabaseCounts(Connection& connection) {
    runs = connection.integer("SELECT count(*) FROM stored_runs");
    bytes = connection.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    Statement count(connection, "SELECT count(*) FROM stored_checkpoints WHERE kind = ?");
    batches = count.find(static_cast<int>(RowKind::batch)).value_or(0);
    durable_runs = count.find(static_cast<int>(RowKind::run_status)).value_or(0);
    cached_answers = count.find(static_cast<int>(RowKind::cached_answer)).value_or(0);
  }

  std::int64_t runs;
  std::int64_t bytes;
  std::int64_t batches;
  std::int64_t durable_runs;
  std::int64_t cached_answers;
};

// Deletes the traces of all but the newest `runs` runs. It goes by id, since runs overlap in time. Returns the cutoff
// for pruning everything else: the start of the oldest run that is left, now if none is left, or the epoch if no run
// was deleted.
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

// Deletes what batches have saved of records that left their input before `cutoff`. Returns the number of rows.
std::int64_t delete_gone_entries(const std::string& path, std::optional<Time> cutoff) {
  WritableDatabase database(path, TraceOptions().lock_timeout);
  Connection& connection = database.connection();
  const std::int64_t before_ns =
      cutoff ? to_unix_ns(*cutoff)
             : Statement(connection, "SELECT min(start_ns) FROM stored_runs").find().value_or(INT64_MAX);
  Statement(connection, "DELETE FROM stored_checkpoints WHERE kind = ? AND number < ?")
      .run(static_cast<int>(RowKind::batch_gone), before_ns);
  return connection.integer("SELECT changes()");
}

void delete_cached_answers(const std::string& path, Time cutoff) {
  WritableDatabase database(path, TraceOptions().lock_timeout);
  Statement(database.connection(), "DELETE FROM stored_checkpoints WHERE kind IN (?, ?) AND number < ?")
      .run(static_cast<int>(RowKind::cached_answer), static_cast<int>(RowKind::cache_index), to_unix_ns(cutoff));
}

std::string megabytes(std::int64_t bytes) { return fixed_text(static_cast<double>(bytes) / 1e6, 1) + " MB"; }

std::string counted_signed(std::int64_t count, std::string_view noun) {
  return counted(static_cast<std::uint64_t>(count), noun);
}

}  // namespace

std::string prune_command(const InspectFlags& flags) {
  if (!flags.keep && flags.older_than.empty() && flags.cache_older_than.empty())
    throw Error("prune needs --keep N or --older-than AGE, or else --cache-older-than AGE");
  std::optional<Time> cache_cutoff;
  if (!flags.cache_older_than.empty()) cache_cutoff = parse_period(flags.cache_older_than, "--cache-older-than").first;
  const DatabaseCounts before = [&] {
    try {
      ReadableDatabase database(flags.database);
      return DatabaseCounts(Snapshot(database).connection());
    } catch (const TraceError& error) {
      // Only a read has failed. A plain Error keeps the exit status from saying that a write failed.
      throw Error(error.what());
    }
  }();
  Time cutoff;
  if (flags.keep) {
    cutoff = keep_newest(flags.database, *flags.keep);
  } else if (!flags.older_than.empty()) {
    cutoff = parse_period(flags.older_than, "--older-than").first;
  }
  if (cache_cutoff) delete_cached_answers(flags.database, *cache_cutoff);
  // With --keep, the start of the oldest run counts even if no run was deleted.
  const std::int64_t gone = delete_gone_entries(flags.database, flags.keep ? std::nullopt : std::optional(cutoff));
  {
    Runtime runtime({.threads = 1, .trace = TraceOptions{.path = flags.database, .level = TraceLevel::off}});
    runtime.prune(cutoff);
    runtime.shutdown();
  }
  const DatabaseCounts after(WritableDatabase(flags.database, TraceOptions().lock_timeout).connection());
  if (flags.json) {
    return Value(Map{{"deleted_runs", before.runs - after.runs},
                     {"kept_runs", after.runs},
                     {"kept_durable_runs", after.durable_runs},
                     {"kept_batches", after.batches},
                     {"deleted_batch_entries", gone},
                     {"deleted_cached_answers", before.cached_answers - after.cached_answers},
                     {"kept_cached_answers", after.cached_answers},
                     {"bytes_before", before.bytes},
                     {"bytes_after", after.bytes}})
               .to_json() +
           '\n';
  }
  std::string text = "deleted " + counted_signed(before.runs - after.runs, "run") + " and kept " +
                     std::to_string(after.runs) + "; " + megabytes(before.bytes) + " is now " + megabytes(after.bytes) +
                     '\n';
  if (gone != 0) text += "deleted " + counted_signed(gone, "saved result") + " of records that have left the input\n";
  if (cache_cutoff) {
    text += "deleted " + counted_signed(before.cached_answers - after.cached_answers, "cached answer") + " and kept " +
            std::to_string(after.cached_answers) + '\n';
  } else if (after.cached_answers != 0) {
    text += "kept " + counted_signed(after.cached_answers, "cached answer") + ", which --cache-older-than deletes\n";
  }
  if (after.batches != 0)
    text += "kept the saved records of " + counted_signed(after.batches, "workflow") + ", for --resume\n";
  if (after.durable_runs != 0)
    text += "kept the checkpoints of " + counted_signed(after.durable_runs, "durable run") + '\n';
  return text;
}

}  // namespace cellflow::detail
