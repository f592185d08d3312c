// The flags of the commands that work on a database. Only command_line.cpp includes this.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cli/flag_helpers.hpp"
#include "runtime/cli/inspect_commands.hpp"

namespace cellflow::detail {

inline void add_filter_flags(CLI::App& runs, InspectFlags& flags) {
  std::vector<std::pair<std::string, std::optional<RunStatus>>> statuses;
  for (const RunStatus status : {RunStatus::ok, RunStatus::failed, RunStatus::cancelled, RunStatus::paused,
                                 RunStatus::running, RunStatus::crashed})
    statuses.emplace_back(to_string(status), status);
  add_choice(runs, "--status", flags.filter.status, statuses, "Only runs that have this status");
  runs.add_option("--workflow", flags.filter.workflow, "Only runs of this workflow")->type_name("NAME");
  runs.add_option("--request", flags.filter.request_id, "Only runs with this request id")->type_name("ID");
  runs.add_option("--session", flags.filter.session_id, "Only runs of this session")->type_name("ID");
  runs.add_option("--user", flags.filter.user_id, "Only runs of this user")->type_name("ID");
  runs.add_option("--tag", flags.filter.tags, "If it is repeated, a run has all")
      ->type_name("TAG")
      ->allow_extra_args(false);
  runs.add_option("--since", flags.since, "An age such as 2h, or a time such as 2026-03-04T09:30")->type_name("TIME");
  runs.add_option("--until", flags.until, "As for --since")->type_name("TIME");
}

inline void add_database_commands(CLI::App& app, Action& action) {
  const auto flags = std::make_shared<InspectFlags>();
  const auto add = [&](const char* name, const char* help, const std::string& example,
                       std::string (*command)(const InspectFlags&)) -> CLI::App& {
    const Action chosen = [flags, command] {
      try {
        return print(command(*flags));
      } catch (const TraceError& error) {
        if (command == prune_command || command == answer_command || command == cancel_command) throw;
        // The other commands only read. A plain Error keeps the exit status from saying that a write failed.
        throw Error(error.what());
      }
    };
    CLI::App& added = *app.add_subcommand(name, help)->callback([&action, chosen] { action = chosen; });
    added.footer("Example:\n  cellflow " + std::string(name) + " runs.db " + example);
    added.add_option("DB", flags->database, "The database")->required()->check(not_empty);
    if (command != export_command) added.add_flag("--json", flags->json, "Prints JSON");
    return added;
  };
  const auto with_run = [&](CLI::App& command) -> CLI::App& {
    command.add_option("RUN", flags->run, "An id or a request id; the latest run by default")->check(not_empty);
    return command;
  };
  const auto add_limit = [&](CLI::App& command) {
    add_count(command, "--limit", flags->limit, {0, INT64_MAX}, "Lists the last N, 50 by default; 0 lists all");
  };

  CLI::App& runs = add("runs", "Lists runs, newest first", "--status failed --since 2h", runs_command);
  add_filter_flags(runs, *flags);
  add_limit(runs);
  CLI::App& show = with_run(add("show", "Prints a run's nodes and iterations", "--context '[2].[1]'", show_command));
  show.add_option("--context", flags->context, "Only this iteration")->type_name("PATH")->check(not_empty);
  add_count(show, "--iterations", flags->iterations, {0, 100'000}, "Of each loop, 5 by default");
  with_run(add("stats", "Prints where a run's time and cost went", "7 --json", stats_command));

  CLI::App& history =
      add("history", "Lists the checkpoints of a session or a durable run", "alice --checkpoint 3", history_command);
  CLI::Option* session =
      history.add_option("SESSION", flags->session, "By default, the latest run's")->check(not_empty);
  history.add_option("--run", flags->run, "A durable run's id or request id")
      ->type_name("RUN")
      ->check(not_empty)
      ->excludes(session);
  add_count(history, "--checkpoint", flags->checkpoint, {0, INT64_MAX}, "Prints the memory at this checkpoint")
      ->excludes(history.add_option("--at", flags->at, "Prints the memory at this time or age")
                     ->type_name("TIME")
                     ->check(not_empty));
  add_limit(history);

  CLI::App& report = with_run(add("report", "Writes a run as one HTML page", "-o report.html", export_command));
  report.add_option("-o,--output", flags->output, "- is standard output")
      ->type_name("FILE")
      ->required()
      ->check(not_empty);
  CLI::App& exported = with_run(
      add("export", "Writes a run for Perfetto or OpenTelemetry", "--format chrome -o trace.json", export_command));
  add_choice(exported, "--format", flags->format, {{"chrome", ExportFormat::chrome}, {"otlp", ExportFormat::otlp}},
             "chrome is for Perfetto, and otlp for OpenTelemetry")
      ->required();
  exported.add_option("-o,--output", flags->output, "Without it, standard output")->type_name("FILE")->check(not_empty);
  add_count(exported, "--spans-per-line", flags->otlp.spans_per_line, {1, INT64_MAX},
            "Splits OTLP into requests, one to a line");

  add("pauses", "Lists the pauses and sleeps that runs are waiting at", "--json", pauses_command);
  CLI::App& answer = add("answer", "Answers a pause", "3f2a9c0d41be true", answer_command);
  answer.add_option("ID", flags->pause, "The pause's id, or the request id of a run with one pause")->required();
  answer.add_option("JSON", flags->answer, "The answer; after -- if it starts with a minus")->required();
  CLI::App& cancel = add("cancel", "Ends a run that waits, and frees its session", "3f2a9c0d41be", cancel_command);
  cancel.add_option("ID", flags->pause, "The id of one of its pauses or sleeps, or its request id")->required();

  CLI::App& prune = add("prune", "Deletes old runs, but nothing that a resume needs", "--older-than 7d", prune_command);
  add_count(prune, "--keep", flags->keep, {0, INT64_MAX}, "Keeps the newest N runs")
      ->excludes(prune.add_option("--older-than", flags->older_than, "An age such as 7d, or a time")
                     ->type_name("TIME")
                     ->check(not_empty));
  prune.add_option("--cache-older-than", flags->cache_older_than, "Deletes cached answers, which are otherwise kept")
      ->type_name("TIME")
      ->check(not_empty);
}

}  // namespace cellflow::detail
