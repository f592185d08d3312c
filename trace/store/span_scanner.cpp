#include "trace/store/span_scanner.hpp"

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <system_error>
#include <utility>

#include "trace/store/checksum.hpp"
#include "trace/store/format.hpp"

namespace cellflow::detail {
namespace {

// Parses JSON from the front of a text. It understands only what JsonWriter and SpanRow write.
class Cursor {
 public:
  Cursor(std::string_view text, const StoredRun& run) noexcept : text_(text), run_(run) {}

  bool skip(std::string_view start) noexcept {
    if (!text_.starts_with(start)) return false;
    text_.remove_prefix(start.size());
    return true;
  }

  void expect(std::string_view start) {
    if (!skip(start)) fail();
  }

  template <class Number = std::int64_t>
  Number number() {
    Number found = 0;
    const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), found);
    if (error != std::errc()) fail();
    text_.remove_prefix(static_cast<std::size_t>(end - text_.data()));
    return found;
  }

  // Returns the rest of a string with its escapes as they are, and consumes its closing quote too.
  std::string_view escaped_string() {
    std::size_t size = 0;
    while (size < text_.size() && text_[size] != '"') size += text_[size] == '\\' ? 2U : 1U;
    const std::string_view found = take(size);
    expect("\"");
    return found;
  }

  std::string string() {
    std::string text;
    expect("\"");
    while (!skip("\"")) {
      if (skip("\\u00")) {
        const std::string_view digits = take(2);
        text += '\0';
        std::from_chars(digits.data(), digits.data() + digits.size(), text.back(), 16);
      } else if (skip("\\n")) {
        text += '\n';
      } else if (skip("\\")) {
        text += take(1);
      } else {
        text += take(text_.find_first_of("\"\\"));
      }
    }
    return text;
  }

  std::string_view object() {
    std::size_t depth = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < text_.size(); ++at) {
      const char letter = text_[at];
      if (letter == '\\') ++at;
      if (letter == '"') in_string = !in_string;
      if (!in_string && letter == '{') ++depth;
      if (in_string || letter != '}') continue;
      --depth;
      if (depth == 0) return take(at + 1);
    }
    fail();
  }

  [[noreturn]] void fail() const { refuse_damaged(run_.connection->path()); }

 private:
  std::string_view take(std::size_t size) {
    if (size > text_.size()) fail();
    const std::string_view taken = text_.substr(0, size);
    text_.remove_prefix(size);
    return taken;
  }

  std::string_view text_;
  const StoredRun& run_;
};

void read_field(Cursor& json, std::string_view key, Span& span) {
  if (key == "attempt") {
    span.attempt = json.number<std::uint32_t>();
  } else if (key == "prompt_tokens") {
    span.usage.prompt_tokens = json.number();
  } else if (key == "completion_tokens") {
    span.usage.completion_tokens = json.number();
  } else if (key == "cost") {
    span.usage.cost = json.number<double>();
  } else if (key == "error") {
    span.error = json.string();
  } else if (key == "model") {
    span.usage.model = json.string();
  } else if (key == "inputs") {
    span.inputs = json.object();
  } else if (key == "outputs") {
    span.outputs = json.object();
  } else if (key == "superseded") {
    span.superseded = json.skip("true");
  } else if (key == "metadata") {
    span.metadata = json.object();
  } else {
    json.string();
  }
}

void read_span(Cursor& json, std::uint64_t base_id, std::int64_t base_ns, RawSpan& span) {
  json.expect("[");
  span.id = base_id + static_cast<std::uint64_t>(json.number());
  json.expect(",");
  span.parent_id = json.skip("null") ? 0 : base_id + static_cast<std::uint64_t>(json.number());
  json.expect(",");
  const auto node = span.run->by_name_id.find(json.number());
  if (node == span.run->by_name_id.end()) json.fail();
  span.node = node->second;
  json.expect(",\"");
  span.context = json.escaped_string();
  json.expect(",");
  span.start_ns = saturating_sum(base_ns, json.number());
  json.expect(",");
  span.duration_ns = json.number();
  span.rest = json.skip(",") ? json.object() : "";
  if (!span.rest.starts_with(R"({"status":)")) {
    span.status = SpanStatus::ok;
  } else if (span.rest.starts_with(R"({"status":"failed")")) {
    span.status = SpanStatus::failed;
  } else {
    span.status = SpanStatus::cancelled;
  }
  json.expect("]");
}

}  // namespace

Span RawSpan::to_span() const {
  const NodeStats& names = run->nodes[node].stats;
  Span span{.node = names.node,
            .parent = names.parent,
            .context = context.find('\\') == std::string_view::npos
                           ? Context(context)
                           : Context(Cursor('"' + std::string(context) + '"', *run).string()),
            .id = id,
            .parent_id = parent_id,
            .thread = thread,
            .start_ns = start_ns,
            .duration_ns = duration_ns,
            .status = status};
  Cursor json(rest, *run);
  while (json.skip("{") || json.skip(",")) {
    const std::string key = json.string();
    json.expect(":");
    read_field(json, key, span);
  }
  return span;
}

bool context_less(std::string_view first, std::string_view second) noexcept {
  if (first == "main" || second == "main") return first == "main" && second != "main";
  const bool is_first_a_name = !first.starts_with('[');
  const bool is_second_a_name = !second.starts_with('[');
  if (is_first_a_name || is_second_a_name)
    return std::pair(is_first_a_name, first) < std::pair(is_second_a_name, second);
  for (;;) {
    const std::string_view own = first.substr(0, first.find('.'));
    const std::string_view other = second.substr(0, second.find('.'));
    if (own != other) return std::pair(own.size(), own) < std::pair(other.size(), other);
    if (own == first || other == second) return first.size() < second.size();
    first.remove_prefix(own.size() + 1);
    second.remove_prefix(own.size() + 1);
  }
}

void SpanScanner::cut_off_missing_parents() {
  if (run_.is_whole()) return;
  std::unordered_map<std::uint64_t, std::bitset<ids_per_page>> ids;
  scan({}, [&](const RawSpan& span) {
    if (!run_.nodes[span.node].holds_its_thread()) ids[span.id / ids_per_page].set(span.id % ids_per_page);
  });
  stored_ids_ = std::move(ids);
}

bool SpanScanner::is_missing(std::uint64_t id) const {
  if (!stored_ids_) return false;
  const auto page = stored_ids_->find(id / ids_per_page);
  return page == stored_ids_->end() || !page->second.test(id % ids_per_page);
}

void SpanScanner::scan(const Hint& hint, const Visit& visit) const {
  Statement row(*run_.connection,
                "SELECT thread, base_id, base_ns, spans, checksum, first_ns, last_ns, failures FROM stored_spans"
                " WHERE run_id = ? AND base_ns + last_ns >= ? AND base_ns + first_ns <= ? AND failures >= ?");
  row.with(run_.summary.id, hint.from_ns, hint.to_ns, hint.failed);
  while (row.next_row()) {
    RawSpan span{.run = &run_, .thread = static_cast<std::uint32_t>(row.integer(0))};
    const auto base_id = static_cast<std::uint64_t>(row.integer(1));
    const std::int64_t base_ns = row.integer(2);
    const std::int64_t computed = checksum(
        {run_.summary.id, row.integer(0), row.integer(1), base_ns, row.integer(5), row.integer(6), row.integer(7)},
        {row.text(3)});
    if (computed != row.integer(4)) refuse_damaged(run_.connection->path());
    Cursor json(row.text(3), run_);
    json.expect("[");
    do {
      read_span(json, base_id, base_ns, span);
      if (is_missing(span.parent_id)) span.parent_id = 0;
      visit(span);
    } while (json.skip(","));
    json.expect("]");
  }
}

}  // namespace cellflow::detail
