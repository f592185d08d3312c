#include "runtime/mpi/messages.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cellflow/failure.hpp>
#include <cellflow/version.hpp>
#include <initializer_list>
#include <utility>

#include "runtime/executor/thread_count.hpp"

namespace cellflow::detail {
namespace {

using Texts = std::vector<std::string>;

void put_text(std::string& out, std::string_view text) {
  put_varint(out, text.size());
  out += text;
}

std::string_view take_text(ByteReader& reader) { return reader.bytes(reader.varint()); }

void put_numbers(std::string& out, std::initializer_list<std::uint64_t> numbers) {
  for (const std::uint64_t number : numbers) put_varint(out, number);
}

std::uint64_t as_unsigned(std::int64_t number) noexcept { return static_cast<std::uint64_t>(number); }
std::int64_t take_signed(ByteReader& reader) { return static_cast<std::int64_t>(reader.varint()); }

// Reads the items of a list in order. Each conversion, and each call of value(), takes the next item.
class ListCursor {
 public:
  explicit ListCursor(Value list) noexcept : list_(std::move(list)) {}

  template <class T>
  operator T() {
    return take().as<T>();
  }

  Value value() { return take(); }

 private:
  const Value& take() {
    const Value& item = list_.at(next_);
    ++next_;
    return item;
  }
  Value list_;
  std::size_t next_ = 0;
};

}  // namespace

Hello Hello::of_this_rank() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof cpus, &cpus);
  const auto mask = std::bit_cast<std::array<char, sizeof cpus>>(cpus);
  return {.version = CELLFLOW_VERSION,
          .host_and_cpus = host.data() + std::string(mask.begin(), mask.end()),
          .cpus = threads_in_force()};
}

std::string Hello::encode() const { return to_bytes(List{version, host_and_cpus, cpus}); }

Hello Hello::decode(std::string_view bytes) {
  ListCursor next(from_bytes(bytes));
  return {.version = next, .host_and_cpus = next, .cpus = next};
}

std::uint64_t Setup::digest_of(const Flow& flow) {
  Map traits;
  for (const auto& [subject, aspects] : flow.spec->traits) {
    if (!subject.starts_with("workflow_dir")) traits.set(subject, aspects);
  }
  return detail::digest(
      std::string_view(to_bytes(List{flow.spec->name, std::move(traits), flow.spec->limits, flow.params})));
}

std::string Setup::encode() const {
  List destinations;
  for (const Destination& destination : result_format.destinations)
    destinations.emplace_back(List{destination.result, Value::of(destination.format)});
  return to_bytes(List{flow.path, Value::of(flow.params), Value::of(flow.plugins), Value::of(flow.tables), digest,
                       std::move(destinations), result_format.raw_csv, result_format.is_saved, Value::of(kept_columns),
                       Value::of(trace), threads, max_failures, request_id});
}

Setup Setup::decode(std::string_view bytes) {
  ListCursor next(from_bytes(bytes));
  const auto destinations_in = [](const Value& list) {
    std::vector<Destination> destinations;
    for (const Value& item : list.as_list())
      destinations.push_back({.result = item.at(0).as<std::string>(), .format = item.at(1).as<OutputFormat>()});
    return destinations;
  };
  return {
      .flow = FlowFlags{.path = next, .params = next, .plugins = next, .tables = next},
      .digest = next,
      .result_format = ResultFormat{.destinations = destinations_in(next.value()), .raw_csv = next, .is_saved = next},
      .kept_columns = next,
      .trace = next,
      .threads = next,
      .max_failures = next,
      .request_id = next};
}

// A record's source is sent only where it differs from that of the record before.
std::string WorkUnit::encode() const {
  std::string out;
  put_numbers(out, {id, as_unsigned(run_ns), has_saved_calls ? 1U : 0U, records.size()});
  const InputSource* source = nullptr;
  for (const InputRecord& record : records) {
    put_numbers(out, {record.source != source ? 1U : 0U});
    if (record.source != source) {
      source = record.source;
      put_text(out, source->name);
      put_value(out, source->format().description());
    }
    put_numbers(out, {record.index, record.line, record.saved ? 1U : 0U});
    put_text(out, record.saved.value_or(record.text));
    put_text(out, record.problem != nullptr ? record.problem : "");
    out += record.key.bytes();
    put_text(out, record.old_key != nullptr ? *record.old_key : std::string_view());
  }
  return out;
}

WorkUnit WorkUnit::decode(std::string_view bytes, std::deque<std::string>& texts, std::deque<InputSource>& sources,
                          FormatSet& formats) {
  ByteReader reader(bytes);
  WorkUnit unit{.id = reader.varint(),
                .run_ns = take_signed(reader),
                .has_saved_calls = reader.varint() != 0,
                .records = std::vector<InputRecord>(reader.count())};
  for (InputRecord& record : unit.records) {
    if (reader.varint() != 0 || sources.empty())
      sources.push_back({.name = std::string(take_text(reader)), .known = &formats.with(reader.value())});
    record.source = &sources.back();
    record.index = reader.varint();
    record.line = reader.varint();
    const bool is_saved = reader.varint() != 0;
    if (is_saved) {
      record.saved = take_text(reader);
    } else {
      record.text = take_text(reader);
    }
    const std::string_view problem = take_text(reader);
    if (!problem.empty()) record.problem = texts.emplace_back(problem).c_str();
    record.key = take_key(reader);
    const std::string_view old_key = take_text(reader);
    if (!old_key.empty()) record.old_key = &texts.emplace_back(old_key);
  }
  return unit;
}

// A successful result is never a list, so a failure is encoded as the list [node, context, message].
std::string WorkResults::encode() const {
  std::string out;
  put_numbers(out, {id, as_unsigned(duration_ns), results.size()});
  for (const Outcome<Value>& result : results) {
    const Failure* failure = result.error();
    put_value(out, failure == nullptr ? result.value()
                                      : List{failure->node(), failure->context().to_string(), failure->message()});
  }
  put_text(out, observations);
  put_value(out, Value::of(tags));
  put_varint(out, lost_spans);
  return out + spans;
}

WorkResults WorkResults::decode(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto take_results = [&] {
    std::vector<Outcome<Value>> all;
    const std::size_t count = reader.count();
    all.reserve(count);
    while (all.size() < count) {
      Value result = reader.value();
      if (result.kind() != Value::Kind::list) {
        all.emplace_back(std::move(result));
        continue;
      }
      all.push_back(Outcome<Value>::failed(
          Failure(result.at(0).as<std::string>(), result.at(1).as_string(), result.at(2).as<std::string>())));
    }
    return all;
  };
  return {.id = reader.varint(),
          .duration_ns = take_signed(reader),
          .results = take_results(),
          .observations = std::string(take_text(reader)),
          .tags = reader.value().as<Texts>(),
          .lost_spans = reader.varint(),
          .spans = std::string(reader.rest())};
}

void put_span(std::string& out, std::uint32_t thread, const TraceEvent& span, std::int64_t shift_ns) {
  put_numbers(out, {thread, span.id, span.parent_id, as_unsigned(span.start_ns + shift_ns),
                    as_unsigned(span.duration_ns), span.node, static_cast<std::uint64_t>(span.status),
                    static_cast<std::uint64_t>(span.form), span.path().size()});
  for (const std::uint64_t index : span.path()) put_varint(out, index);
  const SpanDetail* extra = span.detail.get();
  put_value(out, extra == nullptr
                     ? Value()
                     : List{extra->error, extra->usage.model, Value::of(extra->usage.prompt_tokens),
                            Value::of(extra->usage.completion_tokens), Value::of(extra->usage.cost), extra->inputs,
                            extra->outputs, extra->metadata, extra->attempt, extra->superseded});
}

TraceEvent take_span(ByteReader& reader, std::uint32_t& thread) {
  thread = static_cast<std::uint32_t>(reader.varint());
  TraceEvent span{.id = reader.varint(),
                  .parent_id = reader.varint(),
                  .start_ns = take_signed(reader),
                  .duration_ns = take_signed(reader),
                  .node = static_cast<std::uint32_t>(reader.varint()),
                  .status = static_cast<SpanStatus>(reader.varint()),
                  .form = static_cast<TraceEvent::Form>(reader.varint())};
  std::vector<std::uint64_t> path(reader.count());
  for (std::uint64_t& index : path) index = reader.varint();
  Value extra = reader.value();
  if (!extra.is_null()) {
    ListCursor next(std::move(extra));
    using Count = std::optional<std::int64_t>;
    span.need_detail() = {.error = next,
                          .usage = Usage{.model = next,
                                         .prompt_tokens = next.value().as<Count>(),
                                         .completion_tokens = next.value().as<Count>(),
                                         .cost = next.value().as<std::optional<double>>()},
                          .inputs = next,
                          .outputs = next,
                          .metadata = next,
                          .attempt = next,
                          .superseded = next};
  }
  span.set_path(path);
  return span;
}

}  // namespace cellflow::detail
