// census FOLDER DATABASE: counts the lines and bytes of a tree, and traces the run.
// Exits with 0; with 1 if something could not be read; with 2 if the census could not be taken.
#include <cellflow/cellflow.hpp>
#include <chrono>
#include <iomanip>
#include <iostream>

#include "files.hpp"
#include "workflow.hpp"

namespace {

void print_row(const char* kind, const census::Count& count) {
  std::cout << std::left << std::setw(12) << kind << std::right << std::setw(9) << count.chunks << std::setw(12)
            << count.lines << std::setw(14) << count.bytes << '\n';
}

int take_census(const std::string& root, const std::string& database) {
  if (!std::filesystem::is_directory(root)) throw std::runtime_error(root + " is not a folder");
  census::Listing listing = census::list_files(root, database);
  const cellflow::Plan plan = census::make_plan();
  cellflow::Runtime runtime({.trace = {.path = database}});

  const auto start = std::chrono::steady_clock::now();
  const cellflow::Result result = runtime.run(plan, {{"paths", std::move(listing.files)}});
  runtime.flush();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  const auto& files = result.get<cellflow::Collected<census::Tally>>("files");
  for (const auto& file : files) {
    if (!file.ok()) listing.problems.push_back(file.error()->message());
  }
  for (const std::string& problem : listing.problems) std::cerr << "cannot read " << problem << '\n';

  const auto& tally = result.get<census::Tally>("total");
  const census::Count all = tally.ascii + tally.other_text + tally.binary;
  std::cout << root << ": " << files.success_count() << " files read, " << listing.problems.size() << " unreadable\n\n"
            << "kind           chunks       lines         bytes\n";
  print_row("ascii", tally.ascii);
  print_row("other text", tally.other_text);
  print_row("binary", tally.binary);
  print_row("total", all);
  std::cout << std::fixed << std::setprecision(3) << '\n'
            << seconds.count() << " s on " << runtime.threads() << " threads, trace committed: " << std::setprecision(0)
            << static_cast<double>(files.size()) / seconds.count() << " files/s, "
            << static_cast<double>(all.bytes) / 1e6 / seconds.count() << " MB/s\n"
            << "The trace is in " << database << ". To see where the time went:\n"
            << "  sqlite3 -column " << std::quoted(database)
            << " \"SELECT node, count(*), sum(duration_ns) / 1e6 AS ms\n"
            << "    FROM spans WHERE run_id = " << result.run_id().value_or(0) << " GROUP BY node ORDER BY ms DESC\"\n";
  return listing.problems.empty() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: census FOLDER DATABASE\n";
    return 2;
  }
  try {
    return take_census(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << "census: " << error.what() << '\n';
    return 2;
  }
}
