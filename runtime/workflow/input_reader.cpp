#include "runtime/workflow/input_reader.hpp"

#include <cellflow/workflow.hpp>
#include <string>
#include <vector>

#include "runtime/text/date_format.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

std::string format_of(const Yaml& yaml, InputField::Type type) {
  if (type != InputField::Type::date) yaml.where.fail("only a date has a format");
  const std::string& format = text_of(yaml, "a format");
  try {
    check_date_format(format);
  } catch (const Error& error) {
    yaml.where.fail(error.what());
  }
  return format;
}

}  // namespace

InputField read_input(const Name& name, const Yaml::Pointer& yaml) {
  const std::vector<std::string>& types = words_of_choice("input_type");
  const auto type_of = [&](const Yaml& type) { return static_cast<InputField::Type>(choice_of(type, "type", types)); };
  InputField field{.name = name.text, .column = name.text};
  if (yaml->kind != Yaml::Kind::map) {
    field.type = type_of(*yaml);
    return field;
  }
  const Section section(*yaml, "the input " + in_quotes(name.text), keys_of_part("input"));
  field.type = type_of(*section.need("type"));
  if (const auto column = section["column"]) field.column = text_of(*column, "a column");
  if (const auto format = section["format"]) field.format = format_of(*format, field.type);
  const Yaml::Pointer given = section["default"];
  try {
    if (given && given->kind == Yaml::Kind::scalar && field.type != InputField::Type::any) {
      InputField lenient = field;
      lenient.takes_iso = true;
      field.default_value = lenient.parsed(given->text, DecimalMark::usually_point);
    } else if (given) {
      const Value value = given->to_value();
      field.default_value = value.is_null() ? value : field.typed(value);
    }
  } catch (const WorkflowError&) {
    throw;
  } catch (const Error& error) {
    given->where.fail("the default of " + in_quotes(name.text) + ": " + error.what());
  }
  return field;
}

}  // namespace cellflow::detail
