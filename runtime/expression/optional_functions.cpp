// The functions that make and open optional values.
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "state/cells/labels.hpp"

namespace cellflow::detail::cel {
namespace {

using Style = Builtin::Style;

bool is_zero_value(const Value& value) {
  if (is_number(value)) return to_double(value, {}) == 0;
  if (is_bool(value)) return !read<bool>(value);
  if (is_string(value)) return value.as_string().empty();
  if (is_list(value)) return read<List>(value).empty();
  if (is_map(value)) return read<Map>(value).empty();
  if (const auto* span = object_in<TimeSpan>(value)) return span->nanoseconds == 0;
  if (const auto* time = object_in<Timestamp>(value)) return *time == Timestamp{.seconds = Timestamp::first_second};
  return value.is_null();
}

Value content(const Arguments& args) {
  const std::optional<Value>& held = to_optional(args[0], args.function());
  if (!held) throw Error("value() needs an optional that is not empty; orValue() gives another value in its place");
  return *held;
}

List present_items(const List& optionals, std::string_view what) {
  List items;
  for (const Value& item : optionals) {
    if (const std::optional<Value>& held = to_optional(item, what)) items.push_back(*held);
  }
  return items;
}

Value unwrap_items(const Arguments& args) { return present_items(args.list(0), args.function()); }

// Finishes a list or a map that has items marked with "?".
Value without_absent(const Arguments& args) {
  constexpr std::string_view what = "an item marked with ?";
  if (is_list(args[0])) return present_items(args.list(0), what);
  Map map;
  for (const auto& [key, item] : args[0].as_map()) {
    if (key == tags_key && !is_optional_value(item)) {
      map.set(key, item);
    } else if (const std::optional<Value>& held = to_optional(item, what)) {
      map.set(key, *held);
    }
  }
  return map;
}

// optMap() and optFlatMap() run their body as a macro over this list.
Value optional_as_list(const Arguments& args) {
  const std::optional<Value>& held = to_optional(args[0], args.function());
  return held ? List{*held} : List();
}

Value only_optional(const Arguments& args) {
  if (args.list(0).empty()) return none();
  to_optional(args.list(0)[0], "the body of optFlatMap()");
  return args.list(0)[0];
}

constexpr std::array optional_builtins{
    Builtin{"optional.of", Style::function, 1, 1, [](const Arguments& args) { return some(args[0]); }, Shape::optional},
    Builtin{"optional.none", Style::function, 0, 0, [](const Arguments& /*args*/) { return none(); }, Shape::optional},
    Builtin{"optional.ofNonZeroValue", Style::function, 1, 1,
            [](const Arguments& args) { return is_zero_value(args[0]) ? none() : some(args[0]); }, Shape::optional},
    Builtin{"optional.unwrap", Style::function, 1, 1, unwrap_items},
    Builtin{"unwrapOpt", Style::method, 1, 1, unwrap_items},
    Builtin{"hasValue", Style::method, 1, 1,
            [](const Arguments& args) { return Value(to_optional(args[0], args.function()).has_value()); }},
    Builtin{"value", Style::method, 1, 1, content, Shape::unknown},
    Builtin{"first", Style::method, 1, 1,
            [](const Arguments& args) { return args.list(0).empty() ? none() : some(args.list(0).front()); },
            Shape::optional},
    Builtin{"last", Style::method, 1, 1,
            [](const Arguments& args) { return args.list(0).empty() ? none() : some(args.list(0).back()); },
            Shape::optional},
    Builtin{"@?", Style::function, 1, 1, without_absent},
    Builtin{"@optMap", Style::function, 1, 1, optional_as_list},
    Builtin{"@optFlatMap", Style::function, 1, 1, only_optional, Shape::optional},
};

}  // namespace

std::span<const Builtin> optional_functions() noexcept { return optional_builtins; }

}  // namespace cellflow::detail::cel
