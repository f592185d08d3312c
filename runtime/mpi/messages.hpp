// What the ranks tell each other. Nothing of it is stored, and all ranks are of one version.
#pragma once

#include <cellflow/collected.hpp>
#include <optional>
#include <string>
#include <vector>

#include "runtime/cli/commands.hpp"
#include "runtime/records/record.hpp"
#include "state/encoding/binary.hpp"
#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// Ranks with the same `place` share their CPUs.
struct Hello {
  static Hello of_this_rank();
  static Hello decode(std::string_view bytes);
  std::string encode() const;

  std::string version;
  std::string place;
  std::size_t cpus;
};

struct Setup {
  static Setup decode(std::string_view bytes);
  std::string encode() const;

  // Of all that results depend on.
  static std::uint64_t digest_of(const Flow& flow);

  FlowFlags flow;
  std::uint64_t digest;
  Value format;
  std::optional<CsvStyle> csv;
  TraceLevel trace;
  bool saves;
  std::size_t threads;
  std::string request_id;
};

// Records for one rank to run, by rising index. They point into the bytes that they were decoded from.
struct WorkUnit {
  static WorkUnit decode(std::string_view bytes, std::deque<std::string>& problems);
  std::string encode() const;

  std::uint64_t id;
  std::int64_t run_ns;  // the time since the run's start
  bool has_saved_steps;
  std::vector<InputRecord> records;
};

struct WorkResults {
  static WorkResults decode(std::string_view bytes);
  std::string encode() const;

  std::uint64_t id;
  std::int64_t duration_ns;
  std::vector<Outcome<Value>> results;
  std::string observations;
  std::vector<std::string> tags;
  std::uint64_t lost_spans = 0;
  std::string spans{};  // each as put_span() writes it
};

void put_span(std::string& out, std::uint32_t thread, const TraceEvent& span, std::int64_t shift_ns);
TraceEvent take_span(ByteReader& reader, std::uint32_t& thread);

}  // namespace cellflow::detail
