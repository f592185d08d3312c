#include "runtime/workflow/table_reader.hpp"

#include <algorithm>
#include <array>
#include <cellflow/workflow.hpp>
#include <filesystem>
#include <utility>

#include "runtime/records/csv_row.hpp"
#include "runtime/records/lookup_table.hpp"
#include "runtime/workflow/input_reader.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// These keys do for a table what the flags of the same names do for the input.
InputOptions reading_options(const Section& section) {
  InputOptions options;
  const std::vector<std::string>& formats = words_of_choice("file_format");
  if (const auto format = section["format"]) options.format = formats[choice_of(*format, "format", formats)];
  if (const auto encoding = section["encoding"]) options.encoding = text_of(*encoding, "an encoding");
  if (const auto comment = section["comment"]) options.comment = text_of(*comment, "the start of a comment");
  if (const auto decimal = section["decimal"])
    options.csv.decimal_mark =
        choice_of(*decimal, "decimal", words_of_choice("decimal")) == 0 ? DecimalMark::point : DecimalMark::comma;
  if (const auto quote = section["quote"]) {
    constexpr std::array quotes{'"', '\'', CsvDialect::no_quote};
    options.csv.quote = quotes.at(choice_of(*quote, "quote", words_of_choice("quote")));
  }
  if (const auto separator = section["separator"]) {
    options.csv.separator = separator_named(text_of(*separator, "a separator"));
    if (!options.csv.separator) separator->where.fail(std::string("the separator ") + separator_rule);
  }
  return options;
}

TableSource source_of(const Section& section, const WorkflowSpec& spec) {
  TableSource source{.options = reading_options(section), .layout = {.nulls = spec.layout.nulls}};
  for (const auto& [key, value] : entries_of(section["columns"], "columns"))
    source.layout.fields.push_back(read_input({key->text, key->where}, value));
  source.key = text_of(*section.need("key"), "the key's column");
  if (const auto many = section["many"]) source.has_many = flag_of(*many, "many takes true or false");
  const auto declared = std::ranges::find(source.layout.fields, source.key, &InputField::name);
  using Type = InputField::Type;
  if (declared != source.layout.fields.end() && declared->type != Type::string && declared->type != Type::integer &&
      declared->type != Type::date && declared->type != Type::any)
    section["key"]->where.fail("a table's key is a string, an int or a date");
  return source;
}

}  // namespace

void read_tables(const Yaml::Pointer& yaml, const TableFiles& table_files, WorkflowSpec& spec) {
  std::vector<std::string> names;
  for (const Yaml::Entry& entry : entries_of(yaml, "tables")) names.push_back(entry.key->text);
  for (const auto& [name, file] : table_files) {
    if (std::ranges::count(names, name) == 0)
      throw WorkflowError(spec.files[0] + ": unknown table " + in_quotes(name) + advice(name, names));
  }
  for (const auto& [key, value] : entries_of(yaml, "tables")) {
    const Name name = name_of(*key, "a table");
    const Section section(*value, "the table " + in_quotes(name.text), keys_of_part("table"));
    TableSource source = source_of(section, spec);
    const std::filesystem::path own =
        std::filesystem::path(spec.files[0]).replace_filename("") / text_of(*section.need("file"), "the table's file");
    source.path = table_files.contains(name.text) ? table_files.at(name.text) : own.string();
    if (source.path == "-") name.where.fail("a table is read from a file, and not from standard input");
    try {
      LookupTable table = read_lookup_table(source);
      spec.tables.push_back({name, std::move(table.entries)});
      spec.traits.set("the table " + in_quotes(name.text), Map{{"content", table.description}});
      spec.notes.insert(spec.notes.end(), table.notes.begin(), table.notes.end());
    } catch (const Error& error) {
      name.where.fail("the table " + in_quotes(name.text) + ": " + error.what());
    }
    spec.files.push_back(source.path);
  }
}

}  // namespace cellflow::detail
