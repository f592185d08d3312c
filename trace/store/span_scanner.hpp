// Reads the rows that SpanRow writes, about 30 times as fast as the `spans` view can.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "trace/store/saturating.hpp"
#include "trace/store/stored_run.hpp"

namespace cellflow::detail {

// A span whose text is borrowed from its row. It is valid only until the scan moves to the next span.
struct RawSpan {
  Span to_span() const;
  std::int64_t end_ns() const noexcept { return saturating_sum(start_ns, duration_ns); }

  bool has_finally_failed() const noexcept {
    return status == SpanStatus::failed && !rest.starts_with(R"({"status":"failed","superseded")");
  }

  const StoredRun* run = nullptr;
  std::uint32_t node = 0;  // an index into run->nodes
  std::uint32_t thread = 0;
  std::uint64_t id = 0;
  std::uint64_t parent_id = 0;
  std::string_view context{};
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  SpanStatus status = SpanStatus::ok;
  std::string_view rest{};  // a JSON object, or empty
};

// Compares two contexts in text form, in the same order as Context does.
bool context_less(std::string_view first, std::string_view second) noexcept;

// Visits the stored spans of one run. Throws TraceError if a row is damaged.
class SpanScanner {
 public:
  // Lets a scan skip rows. A scan visits every span that matches the hint, and may also visit others.
  struct Hint {
    std::int64_t from_ns = INT64_MIN;  // a matching span overlaps [from_ns, to_ns]
    std::int64_t to_ns = INT64_MAX;
    bool failed = false;
  };

  using Visit = std::function<void(const RawSpan&)>;

  explicit SpanScanner(const StoredRun& run) noexcept : run_(run) {}

  // Makes later scans report the parent id 0 for a span whose parent is not stored. This costs one scan, and one bit of
  // memory for each span.
  void cut_off_missing_parents();

  void scan(const Hint& hint, const Visit& visit) const;

 private:
  static constexpr std::size_t ids_per_page = 4096;

  bool is_missing(std::uint64_t id) const;

  const StoredRun& run_;
  std::optional<std::unordered_map<std::uint64_t, std::bitset<ids_per_page>>> stored_ids_;
};

}  // namespace cellflow::detail
