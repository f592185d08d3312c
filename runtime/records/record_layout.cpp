#include "runtime/records/record_layout.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <clocale>
#include <cmath>
#include <cstddef>
#include <cwctype>
#include <span>
#include <unordered_map>
#include <utility>

#include "runtime/expression/kernel.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/text/characters.hpp"
#include "runtime/text/dates.hpp"
#include "runtime/text/json.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

[[noreturn]] void refuse(const InputField& field, const std::string& problem) {
  throw Error("the field " + in_quotes(field.column) + problem);
}

[[noreturn]] void refuse_duplicate(const std::string& name) {
  throw Error("the header has the column " + in_quotes(name) + " twice; rename one");
}

Value default_of(const InputField& field, const char* state) {
  if (!field.default_value && field.may_be_empty && std::string_view(state) != "missing") return {};
  if (!field.default_value) refuse(field, std::string(" is ") + state + ", and the input has no default");
  return *field.default_value;
}

// Programs that have no type for dates write each one so.
bool is_plain_midnight(std::string_view text) noexcept {
  return text.size() == 19 && text.ends_with("T00:00:00") && is_finished_date(text.substr(0, 10));
}

// Removes the first UTF-8 character from `text`, and returns its code point in lower case.
wint_t take_in_lower_case(std::string_view& text) noexcept {
  const std::size_t size =
      static_cast<unsigned char>(text[0]) < 0x80 ? 1 : std::max<std::size_t>(1, utf8_sequence_size(text));
  const std::string_view character = text.substr(0, size);
  text.remove_prefix(size);
  if (size == 1) return static_cast<unsigned char>(lower_case(character[0]));
  const wint_t code = cel::code_point_of(character);
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return unicode != nullptr ? towlower_l(code, unicode) : code;
}

}  // namespace

Value InputField::typed(const Value& value) const {
  const Value::Kind kind = value.kind();
  switch (type) {
    case Type::any: return value;
    case Type::integer:
      if (cel::is_int(value)) return value;
      // From 2^53 on, a double may not be the number that was written.
      if (cel::is_double(value) && std::abs(read<double>(value)) < 0x1p53 &&
          std::trunc(read<double>(value)) == read<double>(value))
        return static_cast<std::int64_t>(read<double>(value));
      break;
    case Type::real:
      if (cel::is_number(value)) return cel::to_double(value, {});
      break;
    case Type::date:
      if (kind == Value::Kind::string) return parsed(value.as_string(), DecimalMark::point);
      if (cel::is_int(value) && format == "%s") return parse_date(value.to_json(), format);
      break;
    default:
      constexpr std::array kinds{std::pair(Type::string, Value::Kind::string),
                                 std::pair(Type::boolean, Value::Kind::boolean),
                                 std::pair(Type::list, Value::Kind::list), std::pair(Type::map, Value::Kind::map)};
      if (std::ranges::count(kinds, std::pair(type, kind)) != 0) return value;
  }
  throw Error("expected " + std::string(type == Type::integer ? "an " : "a ") +
              type_names.at(static_cast<std::size_t>(type)) + ", not " + cel::describe(value));
}

Value InputField::parsed(std::string_view text, DecimalMark mark) const {
  switch (type) {
    case Type::integer: return parse_int(text, mark);
    case Type::real: return parse_double(text, mark);
    case Type::boolean: return parse_bool(text);
    case Type::date: return takes_iso && is_iso_date(text) ? parse_date(text, "") : parse_date(text, format);
    case Type::list:
    case Type::map: return typed(parse_json(text));
    default: return text;
  }
}

Value InputField::from_data(const Value* found) const {
  if (found == nullptr) return default_of(*this, "missing");
  if (found->is_null() && type != Type::any) return default_of(*this, "null");
  try {
    return typed(*found);
  } catch (const Error& error) {
    refuse(*this, std::string(": ") + error.what());
  }
}

Value InputField::from_text(std::string_view text, DecimalMark mark) const {
  if (type == Type::string && text.empty()) return default_value.value_or("");
  if ((type == Type::string ? text : trimmed(text)).empty()) return default_of(*this, "empty");
  try {
    return parsed(text, mark);
  } catch (const Error& error) {
    refuse(*this, std::string(": ") + error.what());
  }
}

Datum InputField::from_data(const Datum* found, TileMemory& memory) const {
  using Kind = Datum::Kind;
  if (found == nullptr || (found->kind == Kind::null && type != Type::any))
    return default_value ? plain_datum(*default_value) : Datum::unknown();
  const Kind kind = found->kind;
  if (has_its_type(*found) || found->is_mark()) return *found;
  if (type == Type::real && kind == Kind::integer) return Datum::of_real(static_cast<double>(found->integer()));
  if (type == Type::date && kind == Kind::text && format.empty() && is_finished_date(found->text())) return *found;
  if (type == Type::date && kind == Kind::text && format.empty() && is_plain_midnight(found->text()))
    return Datum::of_text(found->text().substr(0, found->text().find('T')));
  return cel::by_values(memory, [&] { return typed(value_of(*found, memory)); });
}

Datum InputField::from_text(std::string_view text, DecimalMark mark, TileMemory& memory) const {
  if (text.empty()) {
    if (default_value) return plain_datum(*default_value);
    return type == Type::string ? Datum::of_text(text) : Datum::unknown();
  }
  switch (type) {
    case Type::string: return Datum::of_text(text);
    case Type::integer:
      if (const std::optional<std::int64_t> number = parse_plain_int(text)) return Datum::of_int(*number);
      break;
    case Type::real:
      if (const std::optional<double> number = parse_plain_double(text, mark)) return Datum::of_real(*number);
      break;
    case Type::date:
      if (format.empty() && is_finished_date(text)) return Datum::of_text(text);
      break;
    default: break;
  }
  return cel::by_values(memory, [&] { return from_text(text, mark); });
}

bool is_same_name(std::string_view first, std::string_view second) noexcept {
  first = trimmed(first);
  second = trimmed(second);
  while (!first.empty() && !second.empty()) {
    if (take_in_lower_case(first) != take_in_lower_case(second)) return false;
  }
  return first.empty() && second.empty();
}

std::u32string folded_name(std::string_view name) {
  std::u32string folded;
  for (name = trimmed(name); !name.empty();) folded += static_cast<char32_t>(take_in_lower_case(name));
  return folded;
}

bool RecordLayout::keeps(std::string_view key) const noexcept {
  return whole_record || std::ranges::count(record_keys, key) != 0;
}

std::vector<std::size_t> RecordLayout::match_columns(const std::vector<std::string>& names,
                                                     const std::string& header_advice,
                                                     std::vector<std::string>& notes) const {
  std::unordered_map<std::string_view, std::vector<std::size_t>> by_name;
  std::unordered_map<std::u32string, std::vector<std::size_t>> by_folded_name;
  for (std::size_t i = 0; i < names.size(); ++i) {
    by_name[names[i]].push_back(i);
    by_folded_name[folded_name(names[i])].push_back(i);
  }
  for (const std::string& key : needed_keys) {
    if (!by_name.contains(key))
      throw Error("there is no column " + in_quotes(key) + " to keep" + advice(key, names) + header_advice);
  }
  std::vector<std::size_t> columns;
  for (const InputField& field : fields) {
    const auto exact = by_name.find(field.column);
    const std::vector<std::size_t>& found =
        exact != by_name.end() ? exact->second : by_folded_name[folded_name(field.column)];
    if (found.size() > 1) refuse_duplicate(field.column);
    columns.push_back(found.empty() ? std::string_view::npos : found[0]);
    if (!found.empty()) continue;
    const std::string missing = "there is no column " + in_quotes(field.column);
    if (!field.default_value) throw Error(missing + advice(field.column, names) + header_advice);
    notes.push_back(missing + ", so every record has its default" + suggestion(field.column, names));
  }
  return columns;
}

std::vector<std::size_t> RecordLayout::kept_columns(const std::vector<std::string>& names) const {
  std::unordered_map<std::string_view, std::size_t> counts;
  for (const std::string& name : names) ++counts[name];
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool repeated = counts[names[i]] > 1;
    if (!keeps(names[i]) || (repeated && trimmed(names[i]).empty())) continue;
    if (repeated) refuse_duplicate(names[i]);
    columns.push_back(i);
  }
  return columns;
}

void RecordLayout::read(const Value& record, Value* values) const {
  const Map& map = record.as_map();
  for (const InputField& field : fields) {
    const Value* found = map.find(field.column);
    for (auto entry = map.begin(); found == nullptr && entry != map.end(); ++entry) {
      if (is_same_name(entry->first, field.column)) found = &entry->second;
    }
    *values = field.from_data(found);
    ++values;
  }
  *values = record;
}

bool RecordLayout::read(const Datum& record, RowCells values, TileMemory& memory) const {
  if (record.kind != Datum::Kind::map) return false;
  const std::span<const Datum> parts = record.keys_and_values();
  const auto find = [&](const auto& matches) -> const Datum* {
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      if (matches(parts[i].text())) return &parts[i + 1];
    }
    return nullptr;
  };
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::string& column = fields[i].column;
    const Datum* found = find([&](std::string_view key) { return key == column; });
    if (found == nullptr) found = find([&](std::string_view key) { return is_same_name(key, column); });
    values[i] = fields[i].from_data(found, memory);
    if (values[i].is_mark()) return false;
  }
  values[fields.size()] = record;
  return true;
}

}  // namespace cellflow::detail
