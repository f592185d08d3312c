#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cmath>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/text/characters.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

using Style = Builtin::Style;

Value size(const Arguments& args) {
  if (is_list(args[0])) return read<List>(args[0]).size();
  if (is_map(args[0])) return read<Map>(args[0]).size();
  if (!is_string(args[0])) needs("size()", "a string, a list or a map", args[0]);
  return size_of_string(args[0]);
}

Value sum(const Arguments& args) {
  Value total = 0;
  for (const Value& item : args.list(0)) {
    if (!is_number(item)) needs("each item of sum()", "to be a number", item);
    total = add(total, item);
  }
  return total;
}

// Returns the greatest or the least item of a single list argument, or else of the arguments themselves.
template <bool Greatest>
Value extreme(const Arguments& args) {
  List copied_arguments;
  const bool one_list = args.size() == 1 && !is_number(args[0]);
  if (!one_list) {
    for (std::size_t i = 0; i < args.size(); ++i) copied_arguments.push_back(args[i]);
  }
  const List& items = one_list ? args.list(0) : copied_arguments;
  if (items.empty()) throw Error(std::string(args.function()) + " needs a list that is not empty");
  is_before(items[0], items[0]);  // throws for an item that cannot be ordered, even if it is the only one
  return Greatest ? *std::ranges::max_element(items, is_before) : *std::ranges::min_element(items, is_before);
}

Value sort(const Arguments& args) {
  List items = args.list(0);
  std::ranges::stable_sort(items, is_before);
  return items;
}

struct HashOfItem {
  std::size_t operator()(const Value* item) const { return hash_of(*item); }
};

struct SameItem {
  bool operator()(const Value* left, const Value* right) const { return equal(*left, *right); }
};

using ItemSet = std::unordered_set<const Value*, HashOfItem, SameItem>;

// Returns how many of `items` are in `list`.
std::size_t count_among(const List& items, const List& list) {
  ItemSet set;
  for (const Value& item : list) set.insert(&item);
  return static_cast<std::size_t>(std::ranges::count_if(items, [&](const Value& item) { return set.contains(&item); }));
}

bool has_all(const List& list, const List& items) { return count_among(items, list) == items.size(); }

// The argument holds pairs of an item and its key.
Value sort_pairs(const Arguments& args) {
  List items = args.list(0);
  std::ranges::stable_sort(items, is_before, [](const Value& pair) -> const Value& { return read<List>(pair)[1]; });
  for (Value& item : items) item = read<List>(item)[0];
  return items;
}

void add_new_entry(Map& map, std::string_view key, const Value& value) {
  if (map.find(key) != nullptr) throw Error("the key " + in_quotes(key) + " is repeated");
  map.set(std::string(key), value);
}

Value map_of_pairs(const Arguments& args) {
  Map map;
  for (const Value& pair : args.list(0))
    add_new_entry(map, to_text(read<List>(pair)[0], "a map's key"), read<List>(pair)[1]);
  return map;
}

Value merged_maps(const Arguments& args) {
  Map map;
  for (const Value& part : args.list(0)) {
    if (!is_map(part)) needs(args.function(), "a map for each item", part);
    for (const auto& [key, value] : read<Map>(part)) add_new_entry(map, key, value);
  }
  return map;
}

Value distinct(const Arguments& args) {
  ItemSet seen;
  List items;
  for (const Value& item : args.list(0)) {
    const bool is_new = seen.insert(&item).second;
    if (is_new) items.push_back(item);
  }
  return items;
}

void flatten_into(List& out, const List& items, std::int64_t depth) {
  for (const Value& item : items) {
    check_list_size(out.size() + 1);
    if (depth > 0 && is_list(item)) {
      flatten_into(out, read<List>(item), depth - 1);
    } else {
      out.push_back(item);
    }
  }
}

Value flatten(const Arguments& args) {
  const std::int64_t depth = args.size() > 1 ? args.integer(1) : 1;
  if (depth < 0) needs("flatten()", "a depth of at least 0", args[1]);
  List items;
  flatten_into(items, args.list(0), depth);
  return items;
}

Value reverse(const Arguments& args) {
  if (is_string(args[0])) return reversed(args.text(0));
  return List(args.list(0).rbegin(), args.list(0).rend());
}

Value slice(const Arguments& args) {
  const List& items = args.list(0);
  const std::int64_t start = args.integer(1);
  const std::int64_t end = args.integer(2);
  if (start < 0 || end < start || end > std::ssize(items))
    throw Error("cannot slice a list of " + std::to_string(items.size()) + " from " + std::to_string(start) + " to " +
                std::to_string(end));
  return List(items.begin() + start, items.begin() + end);
}

Value range(const Arguments& args) {
  const std::int64_t end = args.integer(0);
  if (end < 0) needs("lists.range()", "a size of at least 0", args[0]);
  check_list_size(static_cast<std::size_t>(end));
  List items;
  items.reserve(static_cast<std::size_t>(end));
  for (std::int64_t i = 0; i < end; ++i) items.emplace_back(i);
  return items;
}

// Each row gives: name, style, minimum and maximum number of arguments, implementation, and shape of the result.
constexpr std::array list_builtins{
    Builtin{"size", Style::both, 1, 1, size, Shape::integer},
    Builtin{"sum", Style::method, 1, 1, sum, Shape::unknown},
    Builtin{"min", Style::method, 1, 1, extreme<false>, Shape::unknown},
    Builtin{"max", Style::method, 1, 1, extreme<true>, Shape::unknown},
    Builtin{"math.least", Style::function, 1, 32, extreme<false>, Shape::unknown},
    Builtin{"math.greatest", Style::function, 1, 32, extreme<true>, Shape::unknown},
    Builtin{"sort", Style::method, 1, 1, sort},
    Builtin{"distinct", Style::method, 1, 1, distinct},
    Builtin{"flatten", Style::method, 1, 2, flatten},
    Builtin{"reverse", Style::method, 1, 1, reverse},
    Builtin{"slice", Style::method, 3, 3, slice},
    Builtin{"lists.range", Style::function, 1, 1, range, Shape::integers},
    Builtin{"sets.contains", Style::function, 2, 2,
            [](const Arguments& args) { return Value(has_all(args.list(0), args.list(1))); }},
    Builtin{"sets.equivalent", Style::function, 2, 2,
            [](const Arguments& args) {
              return Value(has_all(args.list(0), args.list(1)) && has_all(args.list(1), args.list(0)));
            }},
    Builtin{"sets.intersects", Style::function, 2, 2,
            [](const Arguments& args) { return Value(count_among(args.list(0), args.list(1)) != 0); }},
    Builtin{"@sortBy", Style::function, 1, 1, sort_pairs},
    Builtin{"@transformMap", Style::function, 1, 1, map_of_pairs},
    Builtin{"@transformMapEntry", Style::function, 1, 1, merged_maps},
};

}  // namespace

std::span<const Builtin> list_functions() noexcept { return list_builtins; }

std::int64_t Arguments::integer(std::size_t index) const { return to_int((*this)[index], function_); }
double Arguments::number(std::size_t index) const { return to_double((*this)[index], function_); }
std::string_view Arguments::text(std::size_t index) const { return to_text((*this)[index], function_); }
const List& Arguments::list(std::size_t index) const { return to_list((*this)[index], function_); }

}  // namespace cellflow::detail::cel
