#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow {
namespace detail {
namespace {

constexpr std::array<std::string_view, 3> action_names{"rejected", "repaired", "overridden"};

Rule make_rule(RuleData rule) {
  if (!rule.repair) {
    rule.repair = [field = rule.field](const Memory& before, const Memory& after) {
      return after.with(field, before.at(field));
    };
  }
  return std::move(rule).into_rule();
}

// `rank` returns a value's position in the order, or NaN if the value is not in the order.
template <class Rank>
Rule never_decreases_by(const std::string& field, const std::string& parameters, const Rank& rank) {
  const auto holds = [field, rank](const Memory& before, const Memory& after) {
    if (after.at(field).is_null()) return before.at(field).is_null();
    const long double now = rank(after.at(field));
    return !std::isnan(now) && (before.at(field).is_null() || !(now < rank(before.at(field))));
  };
  return make_rule({.name = "never_decreases",
                    .field = field,
                    .also_reads = {},
                    .holds = holds,
                    .repair = {},
                    .kind = RuleData::Kind::guard,
                    .parameters = parameters});
}

// A multiset of plain values, hashed so that a long list need not be searched once for each item.
class ValueMultiset {
 public:
  void add(const Value& value) { items_.emplace(digest(value), value); }

  bool has(const Value& value) const { return find(value) != items_.end(); }

  bool remove(const Value& value) {
    const auto found = find(value);
    if (found == items_.end()) return false;
    items_.erase(found);
    return true;
  }

 private:
  using Items = std::unordered_multimap<std::uint64_t, Value>;

  Items::const_iterator find(const Value& value) const {
    const auto [first, last] = items_.equal_range(digest(value));
    const auto found = std::find_if(
        first, last, [&](const auto& item) { return same_data(item.second, value) || item.second == value; });
    return found == last ? items_.end() : found;
  }

  Items items_;
};

List items_also_in(const Value& items, const Value& others, const std::string& key) {
  ValueMultiset allowed;
  for (const Value& other : others.as_list()) allowed.add(key.empty() ? other : other.at(key));
  List kept = items.as_list();
  std::erase_if(kept, [&](const Value& item) { return !allowed.has(item); });
  return kept;
}

}  // namespace

Rule number_never_decreases(const std::string& field) {
  return never_decreases_by(field, "", [](const Value& number) -> long double {
    if (ValueAccess::tag(number) == Tag::real) return read<double>(number);
    if (ValueAccess::tag(number) == Tag::integer) return static_cast<long double>(read<std::int64_t>(number));
    return static_cast<long double>(read<std::uint64_t>(number));
  });
}

Rule name_never_decreases(const std::string& field, const std::vector<std::string>& order) {
  return never_decreases_by(field, Value::of(order).to_json(), [names = order](const Value& name) {
    const auto found = std::ranges::find(names, name.as_string());
    return found == names.end() ? std::nanl("") : static_cast<long double>(found - names.begin());
  });
}

Rule append_only(const std::string& field) {
  const auto holds = [field](const Memory& before, const Memory& after) {
    return MemoryAccess::field(after, field).appended_since(MemoryAccess::field(before, field)).has_value();
  };
  const auto repair = [field](const Memory& before, const Memory& after) {
    List items = before.at(field).as_list();
    ValueMultiset old;
    for (const Value& item : items) old.add(item);
    for (const Value& item : after.at(field).as_list()) {
      if (!old.remove(item)) items.push_back(item);
    }
    return after.with(field, std::move(items));
  };
  return make_rule({.name = "append_only",
                    .field = field,
                    .also_reads = {},
                    .holds = holds,
                    .repair = repair,
                    .kind = RuleData::Kind::history});
}

Rule subset_of(const std::string& field, const std::string& other, const std::string& key) {
  const auto holds = [=](const Memory& /*before*/, const Memory& after) {
    return items_also_in(after.at(field), after.at(other), key).size() == after.at(field).as_list().size();
  };
  const auto repair = [=](const Memory& /*before*/, const Memory& after) {
    return after.with(field, items_also_in(after.at(field), after.at(other), key));
  };
  return make_rule({.name = "subset_of",
                    .field = field,
                    .also_reads = {other},
                    .holds = holds,
                    .repair = repair,
                    .kind = RuleData::Kind::guard,
                    .parameters = other + " " + key});
}

Rule remembers_previous(const std::string& field, const std::string& previous) {
  const auto expected_previous = [=](const Memory& before, const Memory& after) {
    return before.at(same_data(before.at(field), after.at(field)) ? previous : field);
  };
  const auto holds = [=](const Memory& before, const Memory& after) {
    return same_data(after.at(previous), expected_previous(before, after));
  };
  const auto repair = [=](const Memory& before, const Memory& after) {
    return after.with(previous, expected_previous(before, after));
  };
  return make_rule({.name = "remembers_previous",
                    .field = previous,
                    .also_reads = {field},
                    .holds = holds,
                    .repair = repair,
                    .kind = RuleData::Kind::bookkeeping,
                    .parameters = field});
}

Rule custom_rule(std::string name, std::string field, RuleTest holds, RuleRepair repair) {
  if (name.empty() || !holds) throw MemoryError("a custom rule on " + field + " needs a name and a test");
  return make_rule({.name = std::move(name),
                    .field = std::move(field),
                    .also_reads = {},
                    .holds = std::move(holds),
                    .repair = std::move(repair)});
}

Value firings_to_value(const std::vector<RuleFiring>& firings) {
  const auto cut = [](const Value& value) {
    constexpr std::size_t longest = 1024;
    const std::optional<std::string> start = json_if_longer(value, longest);
    return start ? Value(Map{{"$cut", *start}}) : value;
  };
  List list;
  for (const RuleFiring& firing : firings) {
    list.emplace_back(Map{{"rule", firing.rule},
                          {"field", firing.field},
                          {"action", action_names.at(static_cast<std::size_t>(firing.action))},
                          {"before", cut(firing.before)},
                          {"attempted", cut(firing.attempted)},
                          {"stored", cut(firing.stored)}});
  }
  return list;
}

std::vector<RuleFiring> firings_from_value(const Value& value) {
  std::vector<RuleFiring> firings;
  for (const Value& item : value.as_list()) {
    const auto action = std::ranges::find(action_names, item.at("action").as_string()) - action_names.begin();
    firings.push_back({.rule = item.at("rule").as<std::string>(),
                       .field = item.at("field").as<std::string>(),
                       .action = static_cast<RuleFiring::Action>(action % 3),
                       .before = item.at("before"),
                       .attempted = item.at("attempted"),
                       .stored = item.at("stored")});
  }
  return firings;
}

}  // namespace detail

Rule rules::latch(const Field<bool>& field) {
  const auto holds = [field](const Memory& before, const Memory& after) {
    return after.get(field) || !before.get(field);
  };
  return detail::make_rule({.name = "latch", .field = field.name(), .also_reads = {}, .holds = holds, .repair = {}});
}

}  // namespace cellflow
