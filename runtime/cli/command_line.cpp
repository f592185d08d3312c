// Parses the flags of `cellflow`, and chooses its exit status. CLI11 is slow to compile, so no other .cpp file
// uses it.
#include "runtime/cli/command_line.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>
#include <cellflow/error.hpp>
#include <cellflow/version.hpp>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <exception>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "runtime/cli/database_flags.hpp"
#include "runtime/cli/flag_helpers.hpp"
#include "runtime/cli/tool_flags.hpp"
#include "runtime/records/csv_row.hpp"
#include "runtime/records/output_file.hpp"
#include "state/cells/span_log.hpp"
#include "state/encoding/text.hpp"
#include "trace/store/traceparent.hpp"

namespace cellflow::detail {
namespace {

void add_loading_flags(CLI::App& command, FlowFlags& flags) {
  add_repeated(command, "--table", flags.tables, "NAME=FILE", "Replaces the file of one of the workflow's tables");
  add_repeated(command, "--plugin", flags.plugins, "LIB", "A shared library with functions for `call`");
}

void add_flow_flags(CLI::App& command, FlowFlags& flags) {
  command.add_option("FLOW", flags.path, "The workflow, a YAML file")->required();
  add_repeated(command, "-p,--param", flags.params, "NAME=VALUE", "Replaces one of the workflow's params");
  add_loading_flags(command, flags);
}

// A shell turns `-i *.csv` into one value of the flag and further arguments, which are taken as inputs too.
CLI::Option* add_input_flag(CLI::App& command, std::vector<std::string>& inputs, const char* help) {
  CLI::Option* const flag = add_repeated(command, "-i,--input", inputs, "FILE", help)->check(not_empty);
  const auto add_more = [&inputs](const std::vector<std::string>& more) {
    inputs.insert(inputs.end(), more.begin(), more.end());
  };
  command
      .add_option_function<std::vector<std::string>>("INPUT", add_more, "Further inputs, as a shell makes of -i *.csv")
      ->type_name("")
      ->needs(flag);
  return flag;
}

Shard parse_shard(const std::string& text) {
  Shard shard;
  const char* end = text.data() + text.size();
  const auto first = std::from_chars(text.data(), end, shard.number);
  const auto second =
      first.ec == std::errc() && *first.ptr == '/' ? std::from_chars(first.ptr + 1, end, shard.count) : first;
  if (second.ec == std::errc() && second.ptr == end && first.ptr != end && shard.number < shard.count) return shard;
  throw CLI::ValidationError("--shard", "it must be I/N with I from 0 to N - 1, as in 0/8");
}

char parse_separator(const std::string& text) {
  const std::optional<char> separator = separator_named(text);
  if (!separator) throw CLI::ValidationError("--separator", std::string("it ") + separator_rule);
  return *separator;
}

std::string is_one_line(const std::string& text) {
  return text.empty() || text.find_first_of("\r\n") != std::string::npos ? "it must be a text within one line" : "";
}

void add_reading_flags(CLI::App& command, InputOptions& input) {
  command.add_option("--input-format", input.format, "By default, told by the name and the first bytes")
      ->check(CLI::IsMember({"jsonl", "json", "csv", "tsv", "parquet"}).description(""))
      ->type_name("jsonl|json|csv|tsv|parquet");
  command.add_option("--encoding", input.encoding, "The input's, if not UTF-8, UTF-16, UTF-32 or Windows-1252")
      ->type_name("NAME");
  add_choice(command, "--decimal", input.csv.decimal_mark,
             {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}}, "The decimal mark of numbers in CSV");
  const auto set_separator = [&input](const std::string& text) { input.csv.separator = parse_separator(text); };
  command
      .add_option_function<std::string>("--separator", set_separator,
                                        "One character, or tab; by default, told by the header")
      ->type_name("CHAR");
  add_choice(command, "--quote", input.csv.quote, {{"double", '"'}, {"single", '\''}, {"none", CsvDialect::no_quote}},
             "What encloses a cell of CSV; with none, quotes are ordinary text");
  command.add_option("--comment", input.comment, "Skips the lines that start with this text")
      ->type_name("TEXT")
      ->check(is_one_line);
  command.add_option("--null", input.csv.nulls, "A cell of CSV that counts as empty, such as NA; it can be repeated")
      ->type_name("TEXT")
      ->allow_extra_args(false);
}

CLI::Option* add_trace_flag(CLI::App& command, TraceLevel& level) {
  return add_choice(command, "--trace", level,
                    {{"off", TraceLevel::off},
                     {"totals", TraceLevel::totals},
                     {"spans", TraceLevel::spans},
                     {"values", TraceLevel::values}},
                    "What is traced; spans by default");
}

void add_run_flags(CLI::App& run, RunFlags& flags) {
  BatchOptions& batch = flags.batch;
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    return run.add_option(name, path, help)->type_name("FILE")->check(not_empty);
  };

  add_flow_flags(run, flags.flow);
  add_input_flag(run, flags.inputs,
                 "JSON Lines, a JSON array, CSV or TSV, plain or in gzip or zstd; Parquet; a folder; or a pattern.\nIt "
                 "can be repeated, and - is standard input. Without it, the workflow runs once");
  add_file("-o,--output", flags.output,
           "JSON Lines; or by its name CSV, TSV, a JSON array or Parquet, and .gz or .zst.\nIt appears only when all "
           "outputs are complete. Without it, standard output");
  add_choice(run, "--output-format", flags.output_format,
             {{"jsonl", OutputFormat::jsonl},
              {"json", OutputFormat::json},
              {"csv", OutputFormat::csv},
              {"tsv", OutputFormat::tsv},
              {"parquet", OutputFormat::parquet}},
             "By default, told by the output's name");
  add_repeated(run, "--result", flags.results, "NAME=FILE",
               "Writes one of the workflow's results; - is standard output");
  add_file("--rejects", batch.rejects, "A JSON line for each record that fails");
  add_count(run, "--max-failures", batch.max_failures, {1, INT64_MAX},
            "Stops at the Nth failure, and writes no output file");
  add_count(run, "--limit", batch.limit, {1, INT64_MAX},
            "Runs only the first N records, as a trial; it never replaces a saved batch");
  add_count(run, "--threads", flags.threads, {1, 1024}, "By default, the CPUs that the process may use");
  run.add_option_function<std::string>(
         "--shard", [&batch](const std::string& text) { batch.shard = parse_shard(text); },
         "Runs only part I of N, from 0; a record's content decides its part")
      ->type_name("I/N");
  CLI::Option* database = add_file("--db", flags.database, "Saves finished records and a trace in this SQLite file");
  add_trace_flag(run, flags.trace)->needs(database);
  CLI::Option* resume =
      run.add_flag("--resume", batch.resumes, "Runs only the records that are new, changed, failed or unfinished")
          ->needs(database);
  run.add_flag("--allow-changes", batch.allows_changes,
               "Resumes a changed workflow, and repeats only the calls whose request has changed")
      ->needs(resume);
  run.add_option("--tag", batch.run.tags, "Tags the run in the database")
      ->type_name("TAG")
      ->allow_extra_args(false)
      ->needs(database);
  run.add_option("--traceparent", batch.run.traceparent, "A W3C header; an export then joins that trace")
      ->type_name("HEADER")
      ->check([](const std::string& header) {
        return checked_traceparent(header).empty() ? "it must be 00-<32 hex digits>-<16>-<2>, in lower case" : "";
      })
      ->needs(database);
  add_reading_flags(run, batch.input);
  run.add_flag("--raw-csv", batch.raw_csv, "Puts no ' before text that a spreadsheet would take for a formula");
  add_time(run, "--progress", flags.progress_interval, std::chrono::milliseconds(1),
           "Prints a line of progress this often, also where there is no terminal")
      ->expected(0, 1)
      ->default_str("10s");
  add_file("--summary", flags.summary, "Writes the counts of records, calls, tokens and cost as JSON");
  run.add_flag("-q,--quiet", flags.quiet, "Leaves out the progress and the summary");
}

void add_workflow_commands(CLI::App& app, Action& action) {
  struct Flags : RunFlags {
    bool mermaid = false;
    std::string expression;
  };
  const auto flags = std::make_shared<Flags>();
  const auto add = [&](const char* name, const char* help, const char* footer, const Action& chosen) -> CLI::App& {
    return *app.add_subcommand(name, help)->footer(footer)->callback([&action, chosen] { action = chosen; });
  };
  CLI::App& run =
      add("run", "Runs a workflow once for each record, and writes the outputs in order",
          "Examples:\n  cellflow run orders.yaml --input orders.jsonl --param limit=250\n"
          "  cellflow run orders.yaml -i orders.csv.gz -o totals.csv --rejects bad.jsonl --db runs.db --resume\n"
          "  cellflow run flights.yaml -i 'in/*.csv.zst' -o all.parquet --result by_city=top.csv\n\n"
          "Exit status: 0 all succeeded, 1 some records failed, 2 could not start or go on, 3 could not write,\n"
          "4 some wait, 129, 130 or 143 interrupted, 141 the output was closed.",
          [flags] { return run_command(*flags, drive_here); });
  add_run_flags(run, *flags);
  CLI::App& check = add("check", "Reports the mistakes in a workflow, and runs nothing",
                        "Example:\n  cellflow check orders.yaml", [flags] { return check_command(flags->flow); });
  add_flow_flags(check, flags->flow);
  CLI::App& graph = add("graph", "Draws a workflow", "Example:\n  cellflow graph orders.yaml | dot -Tsvg > orders.svg",
                        [flags] { return graph_command(flags->flow, flags->mermaid); });
  add_flow_flags(graph, flags->flow);
  add_choice(graph, "--format", flags->mermaid, {{"dot", false}, {"mermaid", true}}, "dot by default");
  CLI::App& eval = add("eval", "Prints the value of an expression as JSON",
                       "Examples:\n  cellflow eval '[1, 2, 3].map(x, x * 10).sum()'\n  cellflow eval -- '-(7 / 2)'",
                       [flags] { return eval_command(flags->expression); });
  eval.add_option("EXPR", flags->expression, "In CEL; after -- if it starts with a minus")->required();
}

void add_test_command(CLI::App& app, Action& action) {
  const auto flags = std::make_shared<TestFlags>();
  CLI::App& test = *app.add_subcommand("test", "Runs the tests that workflow files have, and shows each difference");
  test.footer(
      "Example:\n  cellflow test orders.yaml\n\nExit status: 0 all passed, 1 some failed, 2 they could not run.");
  test.callback([&action, flags] { action = [flags] { return test_command(*flags); }; });
  test.add_option("FLOW", flags->paths, "The workflows")->required();
  add_loading_flags(test, flags->flow);
  test.add_flag("--live", flags->is_live, "Makes the calls that a test does not mock");
}

void add_bench_command(CLI::App& app, Action& action) {
  const auto flags = std::make_shared<BenchFlags>();
  CLI::App& bench =
      *app.add_subcommand("bench", "Times a workflow at several thread counts, and checks that its outputs agree");
  bench.footer("Example:\n  cellflow bench orders.yaml --input orders.jsonl --threads 2,8,32");
  bench.callback([&action, flags] { action = [flags] { return bench_command(*flags); }; });
  add_flow_flags(bench, flags->run.flow);
  add_input_flag(bench, flags->run.inputs, "As for run, but not a pipe")->required();
  add_reading_flags(bench, flags->run.batch.input);
  bench.add_option("--threads", flags->threads, "Beside 1. By default, powers of two, the CPUs, and twice the CPUs")
      ->type_name("N,N")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 1024).description(""));
  add_count(bench, "--trials", flags->trials, {1, 1000}, "At each thread count, 3 by default");
  bench.add_flag("--json", flags->json, "Prints JSON");
}

void add_serve_command(CLI::App& app, Action& action, const Serve& serve) {
  const auto flags = std::make_shared<ServeFlags>();
  CLI::App& command = *app.add_subcommand("serve", "Runs workflows over HTTP, with one durable run for each request");
  command.footer("Example:\n  cellflow serve cases.yaml --db cases.db --port 8080");
  command.callback([&action, flags, serve] { action = [flags, serve] { return serve(*flags); }; });
  command.add_option("FLOW", flags->paths, "The workflows. Of several with one name, the last takes new requests")
      ->required();
  command.add_option("--db", flags->database, "Holds the runs, the sessions and the trace")
      ->type_name("FILE")
      ->required()
      ->check(not_empty);
  add_repeated(command, "-p,--param", flags->flow.params, "NAME=VALUE",
               "Replaces a param in each workflow that has it");
  add_loading_flags(command, flags->flow);
  command.add_option("--host", flags->host, "127.0.0.1 by default; any address but loopback needs --token-env")
      ->type_name("ADDRESS")
      ->check(not_empty);
  add_count(command, "--port", flags->port, {0, 65'535}, "8080 by default; 0 takes a free one");
  command.add_option("--token-env", flags->token_variable, "The environment variable that holds the bearer token")
      ->type_name("NAME")
      ->check(not_empty);
  add_count(command, "--connections", flags->connections, {2, 1000}, "Those that are served at once; 256 by default");
  add_count(command, "--max-in-flight", flags->max_in_flight, {1, 100'000}, "Runs at once; 64 by default");
  add_count(command, "--max-queued", flags->max_queued, {0, 1'000'000},
            "Runs that may wait to start, 128 by default; any more get 429");
  add_time(command, "--deadline", flags->deadline, std::chrono::milliseconds(1),
           "For a request that waits for its run; 60s by default");
  add_time(command, "--grace", flags->grace, std::chrono::milliseconds(0),
           "How long runs may go on after SIGTERM; 5s by default");
  add_count(command, "--threads", flags->threads, {1, 1024}, "By default, the CPUs that the process may use");
  add_trace_flag(command, flags->trace);
  command.add_option("--max-age", flags->max_age, "Deletes finished runs and traces that are older, such as 30d")
      ->type_name("TIME")
      ->check(not_empty);
  command.add_flag("--survive-power-loss", flags->survives_power_loss, "Makes every commit wait for the disk");
  command.add_flag("--allow-additions", flags->allows_additions,
                   "Lets unfinished runs go on under a workflow that only adds nodes or optional inputs");
}

void add_mpi_command(CLI::App& app, Action& action, const Driver& across_ranks) {
  const auto flags = std::make_shared<RunFlags>();
  flags->batch.spreads = true;
  const std::string example =
      "Example:\n  mpirun -np 8 cellflow-mpi run orders.yaml -i orders.jsonl -o totals.jsonl --db runs.db --resume";
  app.name("cellflow-mpi")->description("Runs a batch across the ranks of an MPI job.")->footer(example);
  CLI::App& run =
      *app.add_subcommand("run", "As `cellflow run`; --threads and `concurrency` are for each rank")->footer(example);
  add_run_flags(run, *flags);
  action = [flags, across_ranks] { return run_command(*flags, across_ranks); };
}

// Newer versions of CLI11 fill a footer as a paragraph unless they are told not to, which would break up the examples.
template <class Formatter>
void keep_lines_of_footers(Formatter& formatter) {
  if constexpr (requires { formatter.enable_footer_formatting(false); }) formatter.enable_footer_formatting(false);
}

Exit dispatch(int argc, char** argv, const Driver& across_ranks, const Serve& serve) {
  CLI::App app("Runs workflows over records, in parallel, and shows what happened.", "cellflow");
  keep_lines_of_footers(*app.get_formatter());
  app.set_version_flag("--version", "cellflow " CELLFLOW_VERSION);
  app.footer("Example:\n  cellflow run orders.yaml --input orders.jsonl\n\nEach command has --help.");
  Action action;
  if (across_ranks) {
    add_mpi_command(app, action, across_ranks);
  } else {
    add_workflow_commands(app, action);
    add_test_command(app, action);
    add_bench_command(app, action);
    add_serve_command(
        app, action, serve ? serve : [argv](const ServeFlags& /*flags*/) -> Exit { start_server_program(argv); });
    add_database_commands(app, action);
    add_tool_commands(app, action);
  }
  app.require_subcommand(1);

  if (argc > 1 && argv[1][0] != '-') {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, argv[1]) == 0)
      throw Error("unknown command " + in_quotes(argv[1]) + advice(argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) {
      std::cerr << app.help();
      return Exit::nothing_ran;
    }
    const int status = app.exit(error);  // prints the error, the help or the version
    return status == 0 ? Exit::ok : Exit::nothing_ran;
  }
  return action();
}

// Prints `error`, which must be the exception that is being handled, and returns `status`.
Exit report(const std::exception& error, Exit status) {
  std::cerr << (dynamic_cast<const WorkflowError*>(&error) != nullptr ? "" : "cellflow: ")
            << current_exception_message() << '\n';
  return status;
}

Exit dispatch_and_report(int argc, char** argv, const Driver& across_ranks, const Serve& serve) {
  try {
    return dispatch(argc, argv, across_ranks, serve);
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

void prepare_process() noexcept {
  // A closed standard stream is opened on /dev/null. Otherwise the next file to be opened would get the stream's
  // number, and receive what is written to the stream.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // With these signals ignored, a closed pipe or a file that is too large makes the write fail with an error.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  // If the parent has left SIGCHLD ignored, the system throws the status of each program away.
  std::signal(SIGCHLD, SIG_DFL);
}

int run_command_line(int argc, char** argv, const Driver& across_ranks, const Serve& serve) {
  return static_cast<int>(dispatch_and_report(argc, argv, across_ranks, serve));
}

}  // namespace cellflow::detail
