// `cellflow test` runs each test of a workflow as a batch of one record.
#include <algorithm>
#include <cellflow/workflow.hpp>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cli/commands.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/text/json.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Differences = std::vector<std::string>;

// What a test's record has given.
struct TestOutcome {
  std::map<std::string, List> rows{};  // by the name of the result, which is empty for the main output
  std::optional<std::string> error{};
  std::set<std::string> refused_calls{};
  std::set<std::string> refused_pauses{};
  int signal = 0;
};

// Totals of one record mean little, and may even fail, so they are computed only if the test expects something of them.
std::vector<Destination> destinations_of_test(const WorkflowSpec& spec, const TestSpec& test) {
  std::vector<Destination> all{{.path = "/dev/null"}};
  std::vector<std::string> known;
  for (const ResultSpec& result : spec.results) {
    known.push_back(result.name.text);
    const auto is_this = [&](const auto& expected) { return expected.first.text == result.name.text; };
    if (!result.totals || std::ranges::any_of(test.results, is_this))
      all.push_back({.result = result.name.text, .path = "/dev/null"});
  }
  for (const auto& [name, rows] : test.results) {
    if (std::ranges::count(known, name.text) == 0)
      name.where.fail("there is no result " + in_quotes(name.text) + advice(name.text, known));
  }
  return all;
}

TestOutcome run_test(const Flow& flow, const TestSpec& test, bool is_live) {
  TestOutcome outcome;
  std::mutex calls_mutex;
  const std::vector<Destination> destinations = destinations_of_test(*flow.spec, test);
  std::vector<std::string> texts(destinations.size() + 1);  // The rejects are last.
  const auto on_pause = [&](const std::string& node) {
    const std::lock_guard lock(calls_mutex);
    outcome.refused_pauses.insert(node);
  };
  if (!test.memory.empty() && !flow.spec->memory) test.name.where.fail("this workflow has no memory for a test to set");
  RunFlags flags;
  flags.batch = {.input = {.format = "jsonl", .lone_record = Value(test.input).to_json()},
                 .destinations = destinations,
                 .rejects = "/dev/null",
                 .mocks = Mocks{.values = test.mocks, .on_call = {}, .on_pause = on_pause, .memory = test.memory},
                 .observer = [&](std::size_t file, std::string_view text) { texts.at(file) += text; }};
  if (!is_live && flags.batch.mocks) {
    flags.batch.mocks->on_call = [&](const std::string& node) {
      const std::lock_guard lock(calls_mutex);
      outcome.refused_calls.insert(node);
    };
  }
  Batch batch(flow.spec, params_of(*flow.spec, test.params, false), flow.functions, flags.batch,
              [](const std::string& /*line*/) {});
  outcome.signal = drive_here({.batch = batch, .flow = flow, .flags = flags, .tick = [] {}}).signal;
  for (std::size_t i = 0; i < destinations.size(); ++i) {
    List& rows = outcome.rows[destinations[i].result];
    for (std::string_view rest = texts[i]; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1))
      rows.push_back(parse_json(rest.substr(0, rest.find('\n'))));
  }
  if (!texts.back().empty()) {
    const Value reject = parse_json(texts.back());
    outcome.error = reject.at("node").as<std::string>() + ": " + reject.at("error").as<std::string>();
  }
  return outcome;
}

// Goes into lists of one size and into maps, so that a difference is shown where it is.
void add_differences(const std::string& path, const Value& expected, const Value& got, Differences& differences) {
  if (cel::equal(expected, got)) return;
  if (cel::is_list(expected) && cel::is_list(got) && expected.as_list().size() == got.as_list().size()) {
    for (std::size_t i = 0; i < expected.as_list().size(); ++i)
      add_differences(path + '[' + std::to_string(i) + ']', expected.at(i), got.at(i), differences);
    return;
  }
  const auto is_in_got = [&](const Map::Entry& entry) { return got.as_map().find(entry.first) != nullptr; };
  if (cel::is_map(expected) && cel::is_map(got) && expected.as_map().size() == got.as_map().size() &&
      std::ranges::all_of(expected.as_map(), is_in_got)) {
    for (const auto& [key, item] : expected.as_map()) add_differences(path + '.' + key, item, got.at(key), differences);
    return;
  }
  differences.push_back(path + ": expected " + expected.to_json() + ", got " + got.to_json());
}

std::string rows_in_words(std::size_t count) { return count == 1 ? "1 row" : std::to_string(count) + " rows"; }

Differences compare_rows(const std::vector<Map>& expected, const List& rows) {
  if (expected.size() != rows.size())
    return {"expected " + rows_in_words(expected.size()) + ", got " +
            (rows.empty() ? "none" : rows_in_words(rows.size()) + ": " + Value(rows).to_json())};
  Differences differences;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string row = rows.size() == 1 ? "" : "row " + std::to_string(i + 1) + ", ";
    for (const auto& [name, value] : expected[i]) {
      if (const Value* got = rows[i].as_map().find(name)) {
        add_differences(row + name, value, *got, differences);
      } else {
        differences.push_back(row + "there is no output " + in_quotes(name) + advice(name, keys_of(rows[i].as_map())));
      }
    }
  }
  return differences;
}

Differences compare_outputs(const TestSpec& test, const TestOutcome& outcome) {
  Differences differences = test.expected ? compare_rows(*test.expected, outcome.rows.at("")) : Differences();
  for (const auto& [name, expected] : test.results) {
    for (const std::string& difference : compare_rows(expected, outcome.rows.at(name.text)))
      differences.push_back("the result " + in_quotes(name.text) + ": " + difference);
  }
  return differences;
}

Differences differences_in(const TestSpec& test, const TestOutcome& outcome) {
  Differences differences;
  for (const std::string& node : outcome.refused_calls)
    differences.push_back("the node " + node + " would make a call; give it a value in \"mocks\", or run with --live");
  for (const std::string& node : outcome.refused_pauses)
    differences.push_back("the node " + node + " would pause; give it its answer in \"mocks\"");
  if (!differences.empty()) return differences;
  if (!test.error)
    return outcome.error ? Differences{"the record failed: " + *outcome.error} : compare_outputs(test, outcome);
  const std::string wanted = test.error.value_or("");
  if (outcome.error && outcome.error->find(wanted) != std::string::npos) return {};
  return {"expected an error with " + in_quotes(wanted) + ", got " +
          (outcome.error ? "the error " + *outcome.error : Value(outcome.rows.at("")).to_json())};
}

}  // namespace

Exit test_command(const TestFlags& flags) {
  std::size_t passed = 0;
  std::size_t failed = 0;
  for (const std::string& path : flags.paths) {
    FlowFlags flow_flags = flags.flow;
    flow_flags.path = path;
    const Flow flow(flow_flags);
    if (flow.spec->tests.empty()) print(path + ": it has no tests\n");
    for (const TestSpec& test : flow.spec->tests) {
      const TestOutcome outcome = run_test(flow, test, flags.is_live);
      if (outcome.signal != 0) return exit_for_signal(outcome.signal);
      const Differences differences = differences_in(test, outcome);
      ++(differences.empty() ? passed : failed);
      print(differences.empty() ? path + ": ok: " + test.name.text + '\n'
                                : test.name.where.says("FAILED: " + test.name.text) + '\n');
      for (const std::string& difference : differences) print("  " + difference + '\n');
    }
  }
  if (passed + failed == 0) throw Error("there is no test to run; a workflow lists its own under \"tests\"");
  print(std::to_string(passed) + " passed, " + std::to_string(failed) + " failed\n");
  return failed == 0 ? Exit::ok : Exit::records_failed;
}

}  // namespace cellflow::detail
