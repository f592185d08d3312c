// The flags of `cellflow`, and its exit status.
#include <fcntl.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <iostream>

#include "cli/commands.hpp"
#include "text.hpp"
#include "workflow/spec_reading.hpp"

namespace cellflow::detail {
namespace {

const auto not_empty = [](const std::string& value) { return value.empty() ? "it is empty" : ""; };

void add_flow_flags(CLI::App& command, FlowFlags& flags) {
  command.add_option("FLOW", flags.path, "The workflow, a YAML file")->required();
  command.add_option("-p,--param", flags.params, "Replaces one of the workflow's params")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  command.add_option("--plugin", flags.plugins, "A shared library with functions for `call`")
      ->type_name("LIB")
      ->allow_extra_args(false);
}

template <class T>
CLI::Option* add_choice(CLI::App& command, const std::string& name, T& target,
                        const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
  std::vector<std::string> names;
  std::string all;
  for (const auto& choice : choices) all += (all.empty() ? "" : "|") + names.emplace_back(choice.first);
  const auto set = [&target, choices](const std::string& given) {
    for (const auto& [choice, value] : choices) {
      if (choice == given) target = value;
    }
  };
  return command.add_option_function<std::string>(name, set, help)
      ->check(CLI::IsMember(names).description(""))
      ->type_name(all);
}

void add_run_flags(CLI::App& run, RunFlags& flags) {
  BatchOptions& batch = flags.batch;
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    return run.add_option(name, path, help)->type_name("FILE")->check(not_empty);
  };
  const auto add_count = [&](const char* name, auto& count, std::int64_t most, const char* help) {
    run.add_option(name, count, help)->type_name("N")->check(CLI::Range(std::int64_t{1}, most).description(""));
  };
  add_flow_flags(run, flags.flow);
  add_file("-i,--input", batch.input.path,
           "JSON Lines, a JSON array, CSV or TSV, plain or gzipped; - is standard input.\nWithout it, the workflow "
           "runs once");
  add_file("-o,--output", batch.output,
           "JSON Lines, or CSV or TSV by its name; it appears only when it is complete.\nWithout it, standard output");
  add_file("--rejects", batch.rejects, "A JSON line for each record that fails");
  add_count("--max-failures", batch.max_failures, INT64_MAX, "Stops at the Nth failure, and writes no output file");
  add_count("--threads", flags.batch.threads, 1024, "By default, the CPUs that the process may use");
  CLI::Option* database = add_file("--db", flags.database, "Saves finished records and a trace in this SQLite file");
  add_choice(run, "--trace", flags.trace,
             {{"off", TraceLevel::off}, {"spans", TraceLevel::spans}, {"values", TraceLevel::values}},
             "What is traced; spans by default")
      ->needs(database);
  run.add_flag("--resume", batch.resumes, "Runs only the records that are new, changed, failed or unfinished")
      ->needs(database);
  run.add_option("--input-format", batch.input.format, "By default, told by the name and the first bytes")
      ->check(CLI::IsMember({"jsonl", "json", "csv", "tsv"}).description(""))
      ->type_name("jsonl|json|csv|tsv");
  run.add_option("--encoding", batch.input.encoding, "The input's, if not UTF-8, UTF-16 or Windows-1252")
      ->type_name("NAME");
  add_choice(run, "--decimal", batch.input.decimal_mark, {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
             "The decimal mark of numbers in CSV");
  run.add_flag("--raw-csv", batch.raw_csv, "Puts no ' before text that a spreadsheet would take for a formula");
  run.add_flag("-q,--quiet", flags.quiet, "Leaves out the progress and the summary");
}

Exit dispatch(int argc, char** argv) {
  CLI::App app("Runs workflows over records, in parallel.", "cellflow");
  app.set_version_flag("--version", "cellflow " CELLFLOW_VERSION);
  app.footer("Example:\n  cellflow run orders.yaml --input orders.jsonl\n\nEach command has --help.");
  RunFlags flags;
  bool mermaid = false;
  std::string expression;

  CLI::App* run = app.add_subcommand("run", "Runs a workflow once for each record, and writes the outputs in order");
  add_run_flags(*run, flags);
  run->footer(
      "Examples:\n  cellflow run orders.yaml --input orders.jsonl --param limit=250\n"
      "  cellflow run orders.yaml -i orders.csv.gz -o totals.csv --rejects bad.jsonl --db runs.db --resume\n\n"
      "Exit status: 0 all succeeded, 1 some records failed, 2 nothing ran, 3 could not write, 130 or 143 interrupted.");
  CLI::App* check = app.add_subcommand("check", "Reports the mistakes in a workflow, and runs nothing");
  add_flow_flags(*check->footer("Example:\n  cellflow check orders.yaml"), flags.flow);
  CLI::App* graph = app.add_subcommand("graph", "Draws a workflow");
  add_flow_flags(*graph->footer("Example:\n  cellflow graph orders.yaml | dot -Tsvg > orders.svg"), flags.flow);
  add_choice(*graph, "--format", mermaid, {{"dot", false}, {"mermaid", true}}, "dot by default");
  CLI::App* eval = app.add_subcommand("eval", "Prints the value of an expression as JSON");
  eval->footer("Examples:\n  cellflow eval '[1, 2, 3].map(x, x * 10).sum()'\n  cellflow eval -- '-(7 / 2)'");
  eval->add_option("EXPR", expression, "In CEL; after -- if it starts with a minus")->required();
  app.require_subcommand(1);

  if (std::vector<std::string> names; argc > 1 && argv[1][0] != '-') {
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, argv[1]) == 0)
      throw Error("unknown command " + in_quotes(argv[1]) + advice(argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::cerr << app.help();
    return argc != 1 && app.exit(error) == 0 ? Exit::ok : Exit::nothing_ran;
  }
  if (run->parsed()) return run_command(std::move(flags));
  if (check->parsed()) return check_command(flags.flow);
  return graph->parsed() ? graph_command(flags.flow, mermaid) : eval_command(expression);
}

Exit report(const std::exception& error, Exit status) {
  std::cerr << (dynamic_cast<const WorkflowError*>(&error) != nullptr ? "" : "cellflow: ") << error.what() << '\n';
  return status;
}

Exit guarded(int argc, char** argv) {
  try {
    return dispatch(argc, argv);
  } catch (const OutputClosed&) {
    return exit_for_signal(SIGPIPE);
  } catch (const OutputError& error) {
    return report(error, Exit::not_written);
  } catch (const TraceError& error) {
    return report(error, Exit::not_written);
  } catch (const std::exception& error) {
    return report(error, Exit::nothing_ran);
  }
}

}  // namespace
}  // namespace cellflow::detail

int main(int argc, char** argv) {
  // Or else a file of ours would get the number of a standard stream that is closed, and take its writes.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // Both then show as errors of a write.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  return static_cast<int>(cellflow::detail::guarded(argc, argv));
}
