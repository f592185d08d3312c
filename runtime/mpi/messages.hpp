// The messages that ranks send each other. They are never stored, and all ranks run the same version of cellflow.
#pragma once

#include <cellflow/collected.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/record_result.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/records/format_set.hpp"
#include "runtime/records/output_text.hpp"
#include "runtime/records/record.hpp"
#include "state/encoding/binary.hpp"
#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// The first message from each rank to the coordinator.
struct Hello {
  static Hello of_this_rank();
  static Hello decode(std::string_view bytes);
  std::string encode() const;

  std::string version;
  std::string host_and_cpus;  // the host name and the CPU set; ranks with equal values share their CPUs
  std::size_t cpus;
};

// Tells a rank which workflow to load and how to run it.
struct Setup {
  static Setup decode(std::string_view bytes);
  std::string encode() const;

  // Returns a digest of everything in the workflow and its params that the results depend on.
  static std::uint64_t digest_of(const Flow& flow);

  FlowFlags flow;
  std::uint64_t digest;
  ResultFormat result_format;
  std::vector<std::string> kept_columns;
  TraceLevel trace;
  std::size_t threads;
  std::uint64_t max_failures;
  std::string request_id;
};

// Records for one rank to run, sorted by index. The records of a decoded unit point into the arguments of decode().
struct WorkUnit {
  static WorkUnit decode(std::string_view bytes, std::deque<std::string>& texts, std::deque<InputSource>& sources,
                         FormatSet& formats);
  std::string encode() const;

  std::uint64_t id;
  std::int64_t run_ns;  // the time since the run's start
  bool has_saved_calls;
  std::vector<InputRecord> records;
};

// A rank's reply to the WorkUnit with the same id. It has one result for each record.
struct WorkResults {
  static WorkResults decode(std::string_view bytes);
  std::string encode() const;

  std::uint64_t id;
  std::int64_t duration_ns;
  std::vector<Outcome<Value>> results;
  std::string observations;
  std::vector<std::string> tags;
  std::uint64_t lost_spans = 0;
  std::string spans{};  // the spans one after another, as put_span() writes them
};

void put_span(std::string& out, std::uint32_t thread, const TraceEvent& span, std::int64_t shift_ns);
TraceEvent take_span(ByteReader& reader, std::uint32_t& thread);

}  // namespace cellflow::detail
