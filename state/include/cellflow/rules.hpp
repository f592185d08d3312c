// Rules compare the old memory with the new one, before anything is stored.
#pragma once

#include <cellflow/memory.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace cellflow {

namespace detail {
struct RuleData;
}

// Made by the functions in cellflow::rules, and given to MemoryManager::add_rule().
class Rule {
 public:
  // There is no move, so no Rule is ever empty.
  Rule(const Rule&) = default;
  Rule& operator=(const Rule&) = default;

 private:
  friend struct detail::RuleData;
  friend class MemoryManager;

  explicit Rule(std::shared_ptr<const detail::RuleData> data) noexcept : data_(std::move(data)) {}

  std::shared_ptr<const detail::RuleData> data_;
};

enum class OnViolation : std::uint8_t { reject, repair };

// A rule that did not hold, and what came of it.
struct RuleFiring {
  enum class Action : std::uint8_t { rejected, repaired, overridden };

  std::string rule;
  std::string field;
  Action action = Action::rejected;
  Value before;
  Value attempted;
  Value stored;  // `before`, if it was rejected

  bool operator==(const RuleFiring&) const = default;
};

// A rule rejected an update. Nothing of the update was kept.
class RuleViolation : public MemoryError {
 public:
  RuleViolation(const std::string& message, RuleFiring firing)
      : MemoryError(message), firing_(std::make_shared<const RuleFiring>(std::move(firing))) {}

  const RuleFiring& firing() const noexcept { return *firing_; }

 private:
  std::shared_ptr<const RuleFiring> firing_;
};

namespace detail {

template <class T>
struct Unwrapped : std::type_identity<T> {};
template <class T>
struct Unwrapped<std::optional<T>> : std::type_identity<T> {};

using RuleTest = std::function<bool(const Memory& before, const Memory& after)>;
using RuleRepair = std::function<Memory(const Memory& before, const Memory& after)>;

Rule number_never_decreases(const std::string& field);
Rule name_never_decreases(const std::string& field, const std::vector<std::string>& order);
Rule append_only(const std::string& field);
Rule subset_of(const std::string& field, const std::string& other, const std::string& key);
Rule remembers_previous(const std::string& field, const std::string& previous);
Rule custom_rule(std::string name, std::string field, RuleTest holds, RuleRepair repair);

}  // namespace detail

// Unless it says otherwise, a rule's repair keeps the field's old value. An empty optional is below every value.
namespace rules {

template <class T>
  requires std::is_arithmetic_v<typename detail::Unwrapped<T>::type>
Rule never_decreases(const Field<T>& field) {
  return detail::number_never_decreases(field.name());
}

// `order` lists the field's only valid names, lowest first.
template <class T>
  requires std::same_as<typename detail::Unwrapped<T>::type, std::string>
Rule never_decreases(const Field<T>& field, const std::vector<std::string>& order) {
  return detail::name_never_decreases(field.name(), order);
}

// Once true, it stays true.
Rule latch(const Field<bool>& field);

// The repair keeps the old items, and appends those that are new.
template <class T>
Rule append_only(const Field<std::vector<T>>& field) {
  return detail::append_only(field.name());
}

// Every item is also in `other`. The repair drops those that are not.
template <class T>
Rule subset_of(const Field<std::vector<T>>& field, const Field<std::vector<T>>& other) {
  return detail::subset_of(field.name(), other.name(), "");
}

// The same, where `other` holds maps or structs and the items are the values of their `key`.
template <class T, class U>
Rule subset_of(const Field<std::vector<T>>& field, const Field<std::vector<U>>& other, const std::string& key) {
  return detail::subset_of(field.name(), other.name(), key);
}

// `previous` is what `field` was before it last changed. The repair sets it so.
template <class T, class Previous>
  requires std::same_as<Previous, T> || std::same_as<Previous, std::optional<T>>
Rule remembers_previous(const Field<T>& field, const Field<Previous>& previous) {
  return detail::remembers_previous(field.name(), previous.name());
}

// `holds(before, after)` says whether the rule holds; when memory is loaded, both are that memory. `repair(before,
// after)` gives a memory for which it does. `field` is the one that the rule's firings report.
template <class T>
Rule custom(std::string name, const Field<T>& field, detail::RuleTest holds, detail::RuleRepair repair = {}) {
  return detail::custom_rule(std::move(name), field.name(), std::move(holds), std::move(repair));
}

}  // namespace rules
}  // namespace cellflow
