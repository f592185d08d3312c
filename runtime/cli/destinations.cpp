#include "runtime/cli/destinations.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "runtime/batch/row_file.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

std::map<std::string, std::string> files_of_results(const RunFlags& flags, const WorkflowSpec& spec) {
  std::vector<std::string> known;
  known.reserve(spec.results.size());
  for (const ResultSpec& result : spec.results) known.push_back(result.name.text);
  std::map<std::string, std::string> files;
  for (const std::string& given : flags.results) {
    const auto [name, file] = name_and_file("--result", given);
    if (std::ranges::count(known, name) == 0)
      throw Error(spec.files[0] + " has no result " + in_quotes(name) + advice(name, known));
    if (!files.emplace(name, file).second) throw Error("--result names " + in_quotes(name) + " twice");
  }
  return files;
}

}  // namespace

std::vector<Destination> destinations_of(const RunFlags& flags, const WorkflowSpec& spec) {
  const std::map<std::string, std::string> files = files_of_results(flags, spec);
  const auto on_standard_output = std::ranges::count_if(files, [](const auto& entry) { return entry.second == "-"; });
  if (on_standard_output + (flags.output == "-" ? 1 : 0) > 1)
    throw Error("only one output can go to standard output; name a file for the others");
  const bool has_only_results = !spec.results.empty() && spec.rows.outputs.empty() && !spec.rows.record;
  if (has_only_results && files.empty())
    throw Error(spec.files[0] + " has only results; choose one, as in --result " + spec.results[0].name.text + "=-");

  std::vector<Destination> all;
  if (!flags.output.empty() || (on_standard_output == 0 && !has_only_results)) {
    const std::string path = flags.output.empty() ? "-" : flags.output;
    all.push_back({.path = path, .format = format_for_name(path, flags.output_format)});
  }
  for (const ResultSpec& result : spec.results) {
    const auto found = files.find(result.name.text);
    if (found == files.end()) continue;
    const std::string& path = found->second;
    all.push_back({found->first, path, format_for_name(path, path == "-" ? flags.output_format : std::nullopt)});
  }
  if (format_for_name(flags.batch.rejects) == OutputFormat::parquet)
    throw Error(flags.batch.rejects + " would hold JSON Lines; name a .jsonl file for the rejects");
  return all;
}

}  // namespace cellflow::detail
