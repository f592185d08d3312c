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

// A condition on changes to a Memory. Make one with a function in cellflow::rules, and pass it to
// MemoryManager::add_rule().
class Rule {
 public:
  // Rule has no move operations, so that it can never be left empty.
  Rule(const Rule&) = default;
  Rule& operator=(const Rule&) = default;

 private:
  friend struct detail::RuleData;
  friend class MemoryManager;

  explicit Rule(std::shared_ptr<const detail::RuleData> data) noexcept : data_(std::move(data)) {}

  std::shared_ptr<const detail::RuleData> data_;
};

enum class OnViolation : std::uint8_t { reject, repair };

// Describes a rule that did not hold, and the action that was taken.
struct RuleFiring {
  enum class Action : std::uint8_t { rejected, repaired, overridden };

  std::string rule;
  std::string field;
  Action action = Action::rejected;
  Value before;
  Value attempted;
  Value stored;  // equal to `before` if the update was rejected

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

// Unless its comment says otherwise, a rule repairs a field by keeping the old value. An empty optional counts as lower
// than every value.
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

// Once the field is true, it must stay true.
Rule latch(const Field<bool>& field);

// Items may only be added at the end. The repair keeps the old items and appends the new ones.
template <class T>
Rule append_only(const Field<std::vector<T>>& field) {
  return detail::append_only(field.name());
}

// Every item of `field` must also be in `other`. The repair drops the items that are not.
template <class T>
Rule subset_of(const Field<std::vector<T>>& field, const Field<std::vector<T>>& other) {
  return detail::subset_of(field.name(), other.name(), "");
}

// In this overload `other` holds maps or structs. Every item of `field` must equal the `key` entry of one of them.
template <class T, class U>
Rule subset_of(const Field<std::vector<T>>& field, const Field<std::vector<U>>& other, const std::string& key) {
  return detail::subset_of(field.name(), other.name(), key);
}

// `previous` must hold the value that `field` had before its last change. The repair sets `previous` to that value.
template <class T, class Previous>
  requires std::same_as<Previous, T> || std::same_as<Previous, std::optional<T>>
Rule remembers_previous(const Field<T>& field, const Field<Previous>& previous) {
  return detail::remembers_previous(field.name(), previous.name());
}

// `holds(before, after)` says whether the rule holds. When a memory is loaded, both arguments are that memory.
// `repair(before, after)` returns a memory for which the rule holds. The rule's firings report `field`.
template <class T>
Rule custom(std::string name, const Field<T>& field, detail::RuleTest holds, detail::RuleRepair repair = {}) {
  return detail::custom_rule(std::move(name), field.name(), std::move(holds), std::move(repair));
}

}  // namespace rules
}  // namespace cellflow
