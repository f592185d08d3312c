#include "runtime/workflow/file_keys.hpp"

#include <algorithm>
#include <stdexcept>

#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {
namespace {

constexpr bool required = true;

template <class Entry>
const Entry& entry_named(const std::vector<Entry>& entries, std::string_view name) {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) { return entry.name == name; });
  if (found == entries.end()) throw std::logic_error("file_keys.cpp does not describe " + std::string(name));
  return *found;
}

}  // namespace

const std::vector<Part>& all_parts() {
  static const std::vector<Part> parts{
      {"workflow",
       {{"name", "text", "For messages and the trace. By default, the file's name."},
        {"inputs", "inputs", "The fields of a record, each with its type."},
        {"nulls", "texts", "Texts that count as an empty cell in CSV and TSV."},
        {"params", "values", "Constants, which --param can replace."},
        {"secrets", "named_texts", "Names for the values of environment variables."},
        {"rate_limits", "rate_limits", "Limits that calls can share."},
        {"tables", "tables", "Files to look values up in."},
        {"where", "expression", "Drops the records for which it is false."},
        {"session", "expression", "Says whose memory a record uses."},
        {"memory", "memory", "Fields that nodes can update, guarded by rules."},
        {"nodes", "nodes", "The work that is done for each record."},
        {"each", "expressions", "Writes a row for each item of these lists."},
        {"keep", "kept_columns", "Copies the record's own columns to the output."},
        {"outputs", "expressions", "The columns of the output. By default, every node at the top."},
        {"results", "results", "Further outputs, and totals."},
        {"tests", "tests", "What `cellflow test` runs."}}},
      {"input",
       {{"type", "input_type", "The type of the field.", required},
        {"column", "text", "The CSV column or JSON key. By default, the input's name."},
        {"default", "value", "For a missing field or an empty cell."},
        {"format", "text", "The pattern of a date, such as %d/%m/%Y."}}},
      {"rate_limit",
       {{"requests", "one_or_more_texts", "Such as 500/m or 20/10s."},
        {"tokens", "one_or_more_texts", "Such as 90000/m. They are counted by `usage`."}}},
      {"table",
       {{"file", "text", "Its path, from the workflow's folder.", required},
        {"key", "text", "The column by which rows are looked up.", required},
        {"columns", "inputs", "The columns to read, each with its type."},
        {"many", "flag", "Whether several rows can have one key."},
        {"format", "file_format", "By default, told by the name and the first bytes."},
        {"encoding", "text", "If it is not UTF-8, UTF-16, UTF-32 or Windows-1252."},
        {"separator", "text", "One character, or tab."},
        {"quote", "quote", "What encloses a cell of CSV."},
        {"decimal", "decimal", "The decimal mark of numbers in CSV."},
        {"comment", "text", "Skips the lines that start with this text."}}},
      {"memory_field",
       {{"default", "value", "The first value, which also gives the type.", required},
        {"rules", "rules", "What every update must keep to."},
        {"on_violation", "on_violation", "By default, reject."}}},
      {"subset_by_key",
       {{"field", "text", "The other list.", required},
        {"key", "text", "The key of its items to compare with.", required}}},
      {"arm",
       {{"when", "expression", "The condition. The last arm needs none."},
        {"nodes", "nodes", "The nodes of this arm."},
        {"yield", "expression", "The value of the branch."}}},
      {"cache",
       {{"version", "text", "A new version leaves the old answers unused."},
        {"ttl", "time", "How long an answer is used."}}},
      {"batch",
       {{"size", "count", "The most items in one request.", required},
        {"wait", "time", "How long to wait for more items."}}},
      {"usage",
       {{"model", "expression", "The name of the model."},
        {"prompt_tokens", "expression", "The tokens of the request."},
        {"completion_tokens", "expression", "The tokens of the answer."},
        {"cost", "expression", "What the call has cost."}}},
      {"result",
       {{"where", "expression", "Drops the rows for which it is false."},
        {"each", "expressions", "Makes a row for each item of these lists."},
        {"keep", "kept_columns", "Copies the record's own columns."},
        {"outputs", "expressions", "The columns of a result without totals."},
        {"totals", "expressions", "Such as {rows: count(), amount: sum(price)}."},
        {"group_by", "groups", "What the rows of one group have in common."},
        {"order_by", "one_or_more_texts", "Columns to sort the groups by. A leading - sorts downwards."},
        {"limit", "count", "Keeps only the first groups."}}},
      {"test",
       {{"name", "text", "For the report."},
        {"input", "values", "The record."},
        {"params", "values", "Params to replace."},
        {"memory", "values", "The fields of the memory to start from."},
        {"mocks", "values", "The values of nodes. {$error: text} fails one."},
        {"expect", "value", "The outputs; a list of them; or null for a dropped record."},
        {"results", "values", "The rows expected of each named result."},
        {"error", "text", "A part of the message with which the record must fail."}}}};
  return parts;
}

const std::vector<Choice>& all_choices() {
  static const std::vector<Choice> choices{
      {"input_type", {InputField::type_names.begin(), InputField::type_names.end()}},
      {"answer_type", {PauseSpec::types.begin(), PauseSpec::types.end()}},
      {"file_format", {"jsonl", "json", "csv", "tsv", "parquet"}},
      {"quote", {"double", "single", "none"}},
      {"decimal", {"point", "comma"}},
      {"rule", {"never_decreases", "latch", "append_only", "subset_of", "remembers_previous"}},
      {"on_violation", {"reject", "repair"}},
      {"on_error", {"fail", "collect"}},
      {"parse", {"text", "lines", "json"}}};
  return choices;
}

const FileKey& node_key_named(std::string_view name) {
  static const std::vector<FileKey> keys{
      {"expr", "expression", "Evaluates an expression."},
      {"map", "expressions", "Runs its nodes for each item of these lists, in parallel."},
      {"for", "expressions", "Runs its nodes for one item of these lists at a time."},
      {"while", "expression", "Repeats its nodes while this holds."},
      {"branch", "arms", "Runs the first arm whose condition holds."},
      {"workflow", "text", "Runs another workflow file."},
      {"call", "text", "Calls a C++ function."},
      {"exec", "texts", "Runs a program with these arguments."},
      {"worker", "texts", "Sends a request to a long-lived program."},
      {"http", "text", "Makes a request to this URL."},
      {"python", "text", "Calls a Python function, as in file.py:function."},
      {"update", "expressions", "Sets fields of the memory."},
      {"append", "expressions", "Adds an item to lists in the memory."},
      {"pause", "expression", "Waits for an answer to this question."},
      {"sleep", "expression", "Waits for a time such as 3d, or until a timestamp."},
      {"after", "one_or_more_texts", "Nodes that must finish first."},
      {"retry", "count", "Further attempts after a failure."},
      {"backoff", "time", "The wait before the first retry, which then doubles."},
      {"timeout", "time", "For each attempt."},
      {"fallback", "expression", "The value if the last attempt fails."},
      {"nodes", "nodes", "The body of the loop."},
      {"yield", "expression", "The value of one iteration, or of the request."},
      {"concurrency", "count", "The most items or calls at once."},
      {"on_error", "on_error", "With collect, a failed item does not fail the map."},
      {"carry", "expressions", "The first values of what the loop carries."},
      {"next", "expressions", "The carried values for the next iteration."},
      {"max_iterations", "count", "By default, 10,000."},
      {"with", "expressions", "The arguments."},
      {"batch", "size_or_batch", "Sends several items in one request."},
      {"cache", "flag_or_cache", "Reuses the answers to equal requests."},
      {"rate_limit", "text", "The name of an entry of `rate_limits`."},
      {"usage", "usage", "Counts tokens and cost."},
      {"stdin", "expression", "The program's standard input."},
      {"parse", "parse", "How the answer is read."},
      {"env", "named_texts", "Further environment variables."},
      {"startup_timeout", "time", "How long a process may take to start."},
      {"ids", "flag", "Whether requests and answers carry ids."},
      {"interpreter", "text", "The Python to run."},
      {"method", "text", "By default GET, or POST if there is a body."},
      {"query", "expressions", "Parameters for the URL."},
      {"headers", "named_texts", "The headers of the request."},
      {"json", "expression_or_map", "A body that is sent as JSON."},
      {"body", "expression", "A body that is sent as it is."},
      {"accept", "one_or_more_texts", "The statuses that succeed, such as [2xx, 404]."},
      {"hosts", "one_or_more_texts", "The hosts that a computed URL may have."},
      {"type", "answer_type", "The type that the answer must have."}};
  return entry_named(keys, name);
}

std::vector<std::string> keys_of_part(std::string_view name) {
  std::vector<std::string> names;
  for (const FileKey& key : entry_named(all_parts(), name).keys) names.emplace_back(key.name);
  return names;
}

const std::vector<std::string>& words_of_choice(std::string_view name) {
  return entry_named(all_choices(), name).words;
}

}  // namespace cellflow::detail
