// Each shape of file through the command, DuckDB and Polars. All three read a file and write a file.
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string_view>

#include "programs.hpp"

namespace bench {
namespace {

// The files are kept in memory if there is room, so that the disk does not set the pace.
const ScratchFile& folder() {
  constexpr std::uintmax_t room_needed = std::uintmax_t{4} << 30U;
  std::error_code no_such_folder;
  const std::filesystem::space_info memory = std::filesystem::space("/dev/shm", no_such_folder);
  static const ScratchFile made(
      !no_such_folder && memory.available > room_needed ? "/dev/shm" : std::filesystem::temp_directory_path());
  return made;
}

// Writes the shape's input, its workflow, and its answer as lines of fields that each end with a tab.
void make_files_once(const Shape& shape) {
  static std::set<std::string> made;
  if (!made.insert(shape.name).second) return;
  std::ofstream(folder().beside(shape.name + ".yaml")) << shape.workflow;
  std::ofstream input(folder().beside(shape.input()));
  std::ofstream answer(folder().beside(shape.name + ".answer"));
  if (shape.is_csv) input << shape.header << '\n';
  for (Int id = 0; id < shape.records; ++id) {
    const Shape::Record record = shape.record(id);
    input << record.line << '\n';
    for (const std::string& field : record.answer) answer << field << '\t';
    if (!record.answer.empty()) answer << '\n';
  }
}

// Removes and returns the next value of a CSV row or a flat JSON object. No value in the shapes needs escapes.
std::string_view take_value(std::string_view& line, bool is_csv) {
  if (!is_csv) line.remove_prefix(std::min(line.size(), line.find(':') + 1));
  const bool is_quoted = line.starts_with('"');
  const std::size_t end = std::min(line.size(), is_quoted ? line.find('"', 1) : line.find_first_of(",}"));
  const std::string_view value = is_quoted ? line.substr(1, end - 1) : line.substr(0, end);
  line.remove_prefix(std::min(line.size(), end + (is_quoted ? 2 : 1)));
  return value;
}

// Systems spell numbers differently, and add them up in different orders.
bool is_same_value(std::string_view given, std::string_view wanted) {
  const auto number_in = [](std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? number : std::nan("");
  };
  return given == wanted || std::abs(number_in(given) - number_in(wanted)) <= 1e-12 * std::abs(number_in(wanted));
}

bool is_same_row(std::string_view given, std::string_view wanted, bool is_csv) {
  while (!wanted.empty()) {
    if (!is_same_value(take_value(given, is_csv), wanted.substr(0, wanted.find('\t')))) return false;
    wanted.remove_prefix(wanted.find('\t') + 1);
  }
  return given.empty();
}

// It also removes the output, so that the next system cannot pass with it.
bool take_right_output(const Shape& shape) {
  std::ifstream output(folder().beside(shape.output()));
  std::ifstream answer(folder().beside(shape.name + ".answer"));
  std::filesystem::remove(folder().beside(shape.output()));
  std::string given;
  if (shape.is_csv) std::getline(output, given);
  for (std::string wanted; std::getline(answer, wanted);) {
    if (!std::getline(output, given) || !is_same_row(given, wanted, shape.is_csv)) return false;
  }
  return !std::getline(output, given);
}

void time_shape(benchmark::State& state, const Shape& shape, const std::string& command) {
  make_files_once(shape);
  time_program(state, folder(), command, shape.records, [&] { return take_right_output(shape); });
}

}  // namespace

void cellflow_shape(benchmark::State& state, const Shape& shape, const std::string& flags) {
  time_shape(state, shape,
             with_peak(cellflow_program) + " run --quiet --threads " + std::to_string(threads_of(state)) + ' ' +
                 shape.name + ".yaml -i " + shape.input() + " -o " + shape.output() + ' ' + flags);
}

void duckdb_shape(benchmark::State& state, const Shape& shape) {
  std::ofstream(folder().beside("query.sql"))
      << "SET threads = " << threads_of(state) << ";\nCOPY (" << shape.sql << ") TO '" << shape.output() << "' (FORMAT "
      << (shape.is_csv ? "csv" : "json") << ");\n";
  time_shape(state, shape, with_peak("duckdb") + " < query.sql");
}

bool has_polars() { return shell("\"$POLARS_PYTHON\" -c 'import polars' 2> /dev/null"); }

// Python starts and imports Polars outside the timed region. It then waits until a named pipe is opened and closed.
void polars_shape(benchmark::State& state, const Shape& shape) {
  make_files_once(shape);
  const std::string gate = folder().beside("gate");
  mkfifo(gate.c_str(), 0600);
  std::ofstream(folder().beside("query.py"))
      << "import polars as pl\nprint('ready', flush=True)\nopen('gate').read()\n(" << shape.polars << ")."
      << (shape.is_csv ? "sink_csv('" : "sink_ndjson('") << shape.output() << "')\nprint('done', flush=True)\n";
  const std::string command = "cd '" + folder().beside("") +
                              "' && POLARS_MAX_THREADS=" + std::to_string(threads_of(state)) +
                              " \"$POLARS_PYTHON\" query.py";
  FILE* const python = popen(command.c_str(), "r");
  std::array<char, 16> line{};
  const auto says_more = [&] { return python != nullptr && std::fgets(line.data(), line.size(), python) != nullptr; };
  bool ran = says_more();
  for ([[maybe_unused]] auto pass : state) {
    if (ran) std::ofstream(gate).close();
    ran = ran && says_more();
  }
  ran = python != nullptr && pclose(python) == 0 && ran;
  conclude(state, ran && take_right_output(shape), shape.records);
}

}  // namespace bench
