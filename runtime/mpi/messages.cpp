#include "runtime/mpi/messages.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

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

// Takes a list's items one after another.
class Fields {
 public:
  explicit Fields(Value list) noexcept : list_(std::move(list)) {}

  template <class T>
  operator T() {
    return list_.at(next_++).as<T>();
  }

  Value value() { return list_.at(next_++); }

 private:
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
  return {CELLFLOW_VERSION, host.data() + std::string(mask.begin(), mask.end()), threads_in_force()};
}

std::string Hello::encode() const { return to_bytes(List{version, place, cpus}); }

Hello Hello::decode(std::string_view bytes) {
  Fields next(from_bytes(bytes));
  return {next, next, next};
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
  return to_bytes(List{flow.path, Value::of(flow.params), Value::of(flow.plugins), digest, format,
                       csv ? Value(List{std::string(1, csv->separator), csv->raw}) : Value(), Value::of(trace), saves,
                       threads, request_id});
}

Setup Setup::decode(std::string_view bytes) {
  Fields next(from_bytes(bytes));
  const auto style = [](const Value& csv) {
    return csv.is_null() ? std::nullopt : std::optional(CsvStyle{csv.at(0).as_string().at(0), csv.at(1).as<bool>()});
  };
  return {FlowFlags{next, next, next}, next, next.value(), style(next.value()), next, next, next, next};
}

std::string WorkUnit::encode() const {
  std::string out;
  put_numbers(out, {id, as_unsigned(run_ns), has_saved_steps ? 1U : 0U, records.size()});
  for (const InputRecord& record : records) {
    put_numbers(out, {record.index, record.line, record.saved ? 1U : 0U});
    put_text(out, record.saved.value_or(record.text));
    put_text(out, record.problem != nullptr ? record.problem : "");
    out += record.key.bytes();
  }
  return out;
}

WorkUnit WorkUnit::decode(std::string_view bytes, std::deque<std::string>& problems) {
  ByteReader reader(bytes);
  WorkUnit parcel{reader.varint(), take_signed(reader), reader.varint() != 0, std::vector<InputRecord>(reader.count())};
  for (InputRecord& record : parcel.records) {
    record.index = reader.varint();
    record.line = reader.varint();
    std::string_view& text = reader.varint() != 0 ? record.saved.emplace() : record.text;
    text = take_text(reader);
    if (const std::string_view problem = take_text(reader); !problem.empty())
      record.problem = problems.emplace_back(problem).c_str();
    std::ranges::copy(reader.bytes(sizeof(RecordKey)), record.key.data.begin());
  }
  return parcel;
}

// A result is never a list, so one stands for a failure.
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
  return {reader.varint(),
          take_signed(reader),
          take_results(),
          std::string(take_text(reader)),
          reader.value().as<Texts>(),
          reader.varint(),
          std::string(reader.rest())};
}

void put_span(std::string& out, std::uint32_t thread, const TraceEvent& span, std::int64_t shift_ns) {
  put_numbers(out,
              {thread, span.id, span.parent_id, as_unsigned(span.start_ns + shift_ns), as_unsigned(span.duration_ns),
               span.node, static_cast<std::uint64_t>(span.status), span.path().size()});
  for (const std::uint64_t index : span.path()) put_varint(out, index);
  const SpanDetail* more = span.detail.get();
  put_value(out, more == nullptr ? Value()
                                 : List{more->error, more->usage.model, Value::of(more->usage.prompt_tokens),
                                        Value::of(more->usage.completion_tokens), Value::of(more->usage.cost),
                                        more->inputs, more->outputs, more->metadata, more->attempt, more->superseded});
}

TraceEvent take_span(ByteReader& reader, std::uint32_t& thread) {
  thread = static_cast<std::uint32_t>(reader.varint());
  TraceEvent span{.id = reader.varint(),
                  .parent_id = reader.varint(),
                  .start_ns = take_signed(reader),
                  .duration_ns = take_signed(reader),
                  .node = static_cast<std::uint32_t>(reader.varint()),
                  .status = static_cast<SpanStatus>(reader.varint())};
  std::vector<std::uint64_t> path(reader.count());
  for (std::uint64_t& index : path) index = reader.varint();
  if (Value more = reader.value(); !more.is_null()) {
    Fields next(std::move(more));
    using Count = std::optional<std::int64_t>;
    span.need_detail() = {.error = next,
                          .usage = Usage{next, next.value().as<Count>(), next.value().as<Count>(),
                                         next.value().as<std::optional<double>>()},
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
