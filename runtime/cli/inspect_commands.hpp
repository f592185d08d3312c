// The commands that work on a database. Each throws Error.
#pragma once

#include <cellflow/trace_reader.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace cellflow::detail {

enum class ExportFormat : std::uint8_t { report, chrome, otlp };

struct InspectFlags {
  std::string database;
  std::string run;  // an id or a request id; empty for the latest
  bool json = false;
  std::size_t limit = 50;  // 0 means no limit

  RunFilter filter;
  std::string since;
  std::string until;

  std::string context;
  std::size_t iterations = TreeOptions().iterations;

  std::string session;
  std::optional<std::uint64_t> checkpoint;
  std::string at;

  ExportFormat format = ExportFormat::report;
  std::string output = "-";
  OtlpOptions otlp;

  std::optional<std::uint64_t> keep;
  std::string older_than;
  std::string cache_older_than;

  std::string pause;  // the id of a pause, or a request id
  std::string answer;
};

// Returns the run that `flags.run` names. A number is tried as a run id first, and then as a request id.
TracedRun chosen_run(const TraceReader& trace, const InspectFlags& flags);
Map to_json(const TracedRun& run);

// Returns the lines that describe a run at the top of a command's output.
std::string heading(const TracedRun& run);

// Each of these commands returns the text to print.
std::string runs_command(const InspectFlags& flags);
std::string stats_command(const InspectFlags& flags);
std::string show_command(const InspectFlags& flags);
std::string history_command(const InspectFlags& flags);
std::string prune_command(const InspectFlags& flags);
std::string pauses_command(const InspectFlags& flags);
std::string answer_command(const InspectFlags& flags);
std::string cancel_command(const InspectFlags& flags);

// Writes its output as it goes, and so returns an empty text.
std::string export_command(const InspectFlags& flags);

}  // namespace cellflow::detail
