// The parsers under libFuzzer. CELLFLOW_FUZZ names one. Bad input may be refused with an Error, and with nothing else.
#include <sys/mman.h>
#include <unistd.h>

#include <cellflow/cellflow.hpp>
#include <cellflow/workflow.hpp>
#include <cstdlib>
#include <iostream>
#include <map>

#include "runtime/batch/batch_plan.hpp"
#include "runtime/expression/compiler.hpp"
#include "runtime/graph/tile_data.hpp"
#include "runtime/host/runtime_access.hpp"
#include "runtime/records/csv_row.hpp"
#include "runtime/records/input_chain.hpp"
#include "runtime/text/date_format.hpp"
#include "runtime/text/dates.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "it does not hold that " << what << '\n';
  std::abort();
}

// Whether it got through.
template <class Refusal = Error>
bool tolerating(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Refusal& error) {
    require(*error.what() != '\0', "an error says why");
    return false;
  }
}

std::string as_file(std::string_view bytes) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "the input is written");
  return "/proc/self/fd/" + std::to_string(file);
}

// Such an expression is allowed to take long.
bool may_be_costly(std::string_view text) { return text.find("range") != std::string_view::npos && text.size() > 20; }

void fuzz_expression(std::string_view text) {
  if (!tolerating([&] { cel::parse(text); })) return;
  const std::string canonical = cel::canonical_text(text);
  require(cel::canonical_text(canonical) == canonical, "layout makes no difference");
  if (!may_be_costly(text)) tolerating([&] { cel::evaluate(text).to_json(); });
}

void read_in_every_way(const RecordFormat& format, const RecordLayout& layout, const InputRecord& record) {
  tolerating([&] { format.whole(record.text); });
  List values(layout.size());
  const bool is_read = tolerating([&] { format.read(record.text, values.data()); });

  const Datum item = Datum::pointing_at(Datum::Kind::object, &record);
  const Column items(&item);
  std::vector<Datum> row(layout.size() + 1);
  TileMemory memory(SIZE_MAX);
  const Atomic<std::uint8_t> stop{0};
  const Atomic<bool> interrupt{false};
  TileCall call{&items, row.data(), 1, first_rows(1), &memory, &stop, &interrupt};
  try {
    format.read_tile(call);
    if (row[0].is_mark()) return;
    require(is_read, "a tile refuses what a record by itself does");
    for (std::size_t i = 0; i < layout.fields.size(); ++i)
      require(to_bytes(value_of(row[i], memory)) == to_bytes(values[i]), "a tile reads the same values");
  } catch (const TileOverBudget&) {  // NOLINT(bugprone-empty-catch): such a record runs by itself
  }
}

// Each bit of `flags` stands for a flag of the command.
InputOptions options_from(unsigned char flags) {
  InputOptions options;
  if ((flags & 1U) != 0) options.comment = "#";
  if ((flags & 2U) != 0) options.csv.separator = (flags & 4U) != 0 ? ' ' : ';';
  if ((flags & 8U) != 0) options.csv.quote = (flags & 16U) != 0 ? '\'' : CsvDialect::no_quote;
  if ((flags & 32U) != 0) options.csv.nulls = {"NA"};
  if ((flags & 64U) != 0) options.csv.decimal_mark = DecimalMark::comma;
  if ((flags & 128U) != 0) options.encoding = "windows-1255";
  return options;
}

// The first line is a format, and the rest is a date.
void fuzz_date(std::string_view text) {
  const std::string format(text.substr(0, text.find('\n')));
  if (format.size() == text.size() || !tolerating([&] { check_date_format(format); })) return;
  const std::string_view written = text.substr(format.size() + 1);
  std::string date;
  if (!tolerating([&] { date = parse_date(written, format); })) return;
  require(is_iso_date(date), "a date becomes ISO 8601");
  if (format.empty() && is_finished_date(written)) require(date == written, "a finished date stays as it is");
}

// The first byte picks the format and the columns. If its highest bit is set, the second byte picks the flags.
void fuzz_records(std::string_view bytes) {
  if (bytes.size() < 2) return;
  const auto choice = static_cast<unsigned char>(bytes[0]);
  const bool has_flags = (choice & 128U) != 0;
  InputOptions options = options_from(has_flags ? static_cast<unsigned char>(bytes[1]) : 0);
  const std::string path = as_file(bytes.substr(has_flags ? 2 : 1));
  RecordLayout layout{.whole_record = (choice & 8U) != 0};
  for (std::size_t type = 0; type < InputField::type_names.size() && (choice & 16U) == 0; ++type) {
    const std::string name(1, static_cast<char>('a' + type));
    layout.fields.push_back({name, name, static_cast<InputField::Type>(type), Value()});
  }
  constexpr std::array formats{"", "csv", "tsv", "csv", "", "json", "jsonl", "csv"};
  options.format = formats.at(choice % formats.size());
  tolerating<InputError>([&] {
    InputChain reader({path}, options, layout, /*needs_columns=*/(choice & 32U) != 0);
    std::uint64_t line = 0;
    while (const std::unique_ptr<Chunk> chunk = reader.read({})) {
      InputChain::split(*chunk);
      reader.join(*chunk);
      for (const InputRecord& record : chunk->records) {
        require(std::exchange(line, record.line) <= record.line, "records come in order");
        if (record.problem == nullptr) read_in_every_way(record.source->format(), layout, record);
      }
    }
    reader.check_for_fault();
    reader.last_notes();
  });
}

// It is only loaded, so none of its programs runs. The files that it may include or look up in are kept to the
// one itself.
void fuzz_workflow(std::string_view text) {
  if (may_be_costly(text)) return;
  if (const std::size_t include = text.find("workflow");
      include != std::string_view::npos && text.find_first_of("/\\.", include) != std::string_view::npos)
    return;
  if (text.find("file") != std::string_view::npos && text.find_first_of("/\\") != std::string_view::npos) return;
  WorkflowOptions options;
  options.functions.add("f", [](const Map& with) { return with; });
  tolerating<WorkflowError>([&] { Workflow::load(as_file(text), options); });
  tolerating<WorkflowError>([&] {
    const std::shared_ptr<const WorkflowSpec> spec = read_workflow(as_file(text));
    BatchPlan::make(*spec, spec->params, options.functions, {.runs = false});
  });
}

void fuzz_context(std::string_view text) {
  Context context;
  if (tolerating([&] { context = Context(text); }))
    require(Context(context.to_string()) == context, "a context reads back");
}

// The rows of a session, of a run that has advanced it, and of one that is paused in it.
struct SavedWork {
  SavedWork() {
    manager.add_rule(rules::never_decreases(count), OnViolation::repair);
    manager.add_handler("add", {"workflow", "episodic"},
                        [this](const Memory& m, int n) { return m.with(count, n).with_item(log, "added"); });
    graph.use_memory(manager);
    const auto xs = graph.input<std::vector<int>>("xs");
    graph.update_each("add", graph.map_collect("each", xs, [&](const Ref<int>& x) {
      return graph.node(
          "share", [](NodeContext& node, int v) { return node.add_tag("t"), v != 0 ? 6 / v : throw Error("zero"); }, x);
    }));
    const Plan finishing = graph.compile();
    graph.update("add", graph.pause<int>("ask", xs));
    Runtime runtime({.threads = 1});
    for (const auto& [plan, id] : {std::pair(finishing, "done"), {graph.compile(), "paused"}})
      static_cast<void>(
          runtime.run(plan, {{"xs", std::vector{1, 0, 2}}}, {.request_id = id, .session_id = "s", .durable = true}));
    rows = RuntimeAccess::checkpoint_store(runtime).read({{RowKind::plan}, {RowKind::batch}}, SIZE_MAX,
                                                         CheckpointStore::Order::ascending);
  }

  MemorySchema schema;
  Field<int> count = schema.add<int>("workflow.count");
  Field<std::vector<std::string>> log = schema.add<std::vector<std::string>>("episodic.log");
  MemoryManager manager{schema};
  Graph graph{"g"};
  std::vector<Row> rows;
};

// Below the checksums. The first byte picks a row and the second a place in it, where the rest is XORed on.
void fuzz_checkpoint(std::string_view bytes) {
  tolerating<TraceError>([&] {
    const std::string again = to_bytes(from_bytes(bytes));
    require(to_bytes(from_bytes(again)) == again, "a value reads back");
  });
  if (bytes.size() < 2) return;
  static const SavedWork saved;
  static const Plan plan = saved.graph.compile();
  static Runtime runtime({.threads = 1});
  Changes changes{KeyRange{{RowKind::plan}, {RowKind::batch}}};
  changes.insert(changes.end(), saved.rows.begin(), saved.rows.end());
  std::string& data = std::get<Row>(changes[1 + (static_cast<unsigned char>(bytes[0]) % saved.rows.size())]).data;
  const std::size_t start = static_cast<unsigned char>(bytes[1]) % (data.size() + 1);
  data.resize(std::max(data.size(), start + bytes.size() - 2));
  for (std::size_t i = 2; i < bytes.size(); ++i)
    data[start + i - 2] = static_cast<char>(data[start + i - 2] ^ bytes[i]);
  RuntimeAccess::checkpoint_store(runtime).commit(std::move(changes));

  Session session = runtime.session("s", saved.manager);
  tolerating([&] { runtime.saved_runs(); });
  tolerating([&] { runtime.memory_at("paused", runtime.checkpoints("paused").size(), saved.manager); });
  tolerating([&] { session.memory_at(session.history().size()); });
  tolerating([&] { static_cast<void>(runtime.resume(plan, "paused", {.answers = {{"g.ask", "main", 9}}})); });
  tolerating([&] { runtime.fork("done", 2, {.session_id = "t"}); });
  tolerating([&] { runtime.prune(Time::clock::now()); });
}

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets{
      {"expression", fuzz_expression}, {"records", fuzz_records}, {"date", fuzz_date},
      {"workflow", fuzz_workflow},     {"context", fuzz_context}, {"checkpoint", fuzz_checkpoint}};
  const char* given = std::getenv("CELLFLOW_FUZZ");  // NOLINT(concurrency-mt-unsafe): nothing changes the environment
  const std::string_view name = given != nullptr ? given : "";
  require(targets.contains(name), "CELLFLOW_FUZZ names a folder of tests/fuzz/seeds");
  return targets.at(name);
}

}  // namespace
}  // namespace cellflow::detail

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const cellflow::detail::Target target = cellflow::detail::chosen_target();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
