#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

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

// `rank` gives a value's place, or NaN if it has none.
template <class Rank>
Rule never_decreases_by(const std::string& field, std::string parameters, const Rank& rank) {
  const auto holds = [field, rank](const Memory& before, const Memory& after) {
    if (after.at(field).is_null()) return before.at(field).is_null();
    const long double now = rank(after.at(field));
    return !std::isnan(now) && (before.at(field).is_null() || !(now < rank(before.at(field))));
  };
  return make_rule({"never_decreases", field, {}, holds, {}, RuleData::Kind::guard, std::move(parameters)});
}

// Counts plain values, so that a long list is not searched once for each item.
class Bag {
 public:
  void add(const Value& value) { items_.emplace(digest(value), value); }

  bool has(const Value& value) const { return find(value) != items_.end(); }

  bool remove(const Value& value) {
    const auto found = find(value);
    return found != items_.end() && (items_.erase(found), true);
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
  Bag allowed;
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
    return extends(before.at(field), after.at(field));
  };
  const auto repair = [field](const Memory& before, const Memory& after) {
    List items = before.at(field).as_list();
    Bag old;
    for (const Value& item : items) old.add(item);
    for (const Value& item : after.at(field).as_list()) {
      if (!old.remove(item)) items.push_back(item);
    }
    return after.with(field, std::move(items));
  };
  return make_rule({"append_only", field, {}, holds, repair, RuleData::Kind::history});
}

Rule subset_of(const std::string& field, const std::string& other, const std::string& key) {
  const auto holds = [=](const Memory& /*before*/, const Memory& after) {
    return items_also_in(after.at(field), after.at(other), key).size() == after.at(field).as_list().size();
  };
  const auto repair = [=](const Memory& /*before*/, const Memory& after) {
    return after.with(field, items_also_in(after.at(field), after.at(other), key));
  };
  return make_rule({"subset_of", field, {other}, holds, repair, RuleData::Kind::guard, other + " " + key});
}

Rule remembers_previous(const std::string& field, const std::string& previous) {
  const auto due = [=](const Memory& before, const Memory& after) {
    return before.at(same_data(before.at(field), after.at(field)) ? previous : field);
  };
  const auto holds = [=](const Memory& before, const Memory& after) {
    return same_data(after.at(previous), due(before, after));
  };
  const auto repair = [=](const Memory& before, const Memory& after) {
    return after.with(previous, due(before, after));
  };
  return make_rule({"remembers_previous", previous, {field}, holds, repair, RuleData::Kind::bookkeeping, field});
}

Rule custom_rule(std::string name, std::string field, RuleTest holds, RuleRepair repair) {
  if (name.empty() || !holds) throw MemoryError("a custom rule on " + field + " needs a name and a test");
  return make_rule({std::move(name), std::move(field), {}, std::move(holds), std::move(repair)});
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
    firings.push_back({item.at("rule").as<std::string>(), item.at("field").as<std::string>(),
                       static_cast<RuleFiring::Action>(action % 3), item.at("before"), item.at("attempted"),
                       item.at("stored")});
  }
  return firings;
}

}  // namespace detail

Rule rules::latch(const Field<bool>& field) {
  const auto holds = [field](const Memory& before, const Memory& after) {
    return after.get(field) || !before.get(field);
  };
  return detail::make_rule({"latch", field.name(), {}, holds, {}});
}

}  // namespace cellflow
