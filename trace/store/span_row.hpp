#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// Builds the JSON of one row of stored_spans: `[[id, parent, name, context, start, duration, {the rest}], ...]`. Ids
// and times are relative to those of the row's first span, which keeps them short.
class SpanRow {
 public:
  // Lets a reader skip a row without parsing it. These times are also relative to base_ns().
  struct Summary {
    std::int64_t first_ns = 0;
    std::int64_t last_ns = 0;
    std::uint32_t failures = 0;
  };

  void start(const TraceEvent& first) noexcept;
  void append(const TraceEvent& span, std::int64_t name_id);
  void finish();

  // Makes the whole row, if all of the events are spans of `run` and the writer has given their names ids. Otherwise,
  // or if memory runs out, it returns false. No event may have a detail. Any thread may call it while `run` is open.
  bool try_format(std::span<const TraceEvent> events, const RunInfo& run) noexcept;

  // Returns the finished row's JSON, which is valid until the next start().
  std::string_view text() const noexcept { return {buffer_.data(), size_}; }

  const Summary& summary() const noexcept { return summary_; }
  std::int64_t base_id() const noexcept { return base_id_; }
  std::int64_t base_ns() const noexcept { return base_ns_; }

 private:
  char* room_for(std::size_t bytes);
  void append_rest(const TraceEvent& span);

  std::string buffer_;  // only grows; the text is its first size_ bytes
  std::size_t size_ = 0;
  std::string rest_;
  Summary summary_;
  std::int64_t base_id_ = 0;
  std::int64_t base_ns_ = 0;
};

}  // namespace cellflow::detail
