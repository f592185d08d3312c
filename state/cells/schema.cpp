#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "state/cells/schema_data.hpp"
#include "state/encoding/text.hpp"

namespace cellflow {
namespace detail {
namespace {

std::size_t key_hash(std::string_view node, std::string_view variable) noexcept {
  const std::hash<std::string_view> hash;
  return (hash(node) * 31) + hash(variable);
}

void check_new_ref(const SchemaData& data, std::size_t owner, std::size_t other) {
  const SchemaData::Variable& variable = data.at(owner);
  if (&data.at(other) == &variable) throw Error(in_quotes(variable.full_name()) + " cannot refer to itself");
  if (variable.pull || variable.push) {
    throw Error(in_quotes(variable.full_name()) + " already has a ref; a variable has one pull ref or one push ref");
  }
}

}  // namespace

std::size_t SchemaData::add(std::string node, std::string variable, std::optional<Value> default_value,
                            std::uint32_t scope) {
  if (find(node, variable)) throw Error("the variable " + in_quotes(node + '.' + variable) + " is declared twice");
  const std::uint32_t slot = scopes[scope].slots;
  ++scopes[scope].slots;
  return insert({.node = std::move(node),
                 .name = std::move(variable),
                 .default_value = std::move(default_value),
                 .scope = scope,
                 .slot = slot});
}

std::size_t SchemaData::insert(Variable variable) {
  const std::size_t index = variables.size();
  const std::size_t hash = key_hash(variable.node, variable.name);
  variables.push_back(std::move(variable));
  by_hash.emplace(hash, index);
  return index;
}

// Relaxed: no other thread uses the schema any more.
SchemaData::Completer::~Completer() { delete whole_.load(std::memory_order_relaxed); }

const SchemaData& SchemaData::Completer::whole(const SchemaData& part) {
  // Acquire: pairs with the compare-exchange below, so the schema is fully written.
  const SchemaData* known = whole_.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto made = std::make_unique<SchemaData>(part);
  made->completer.reset();
  add_the_rest_(*made);
  // The release half publishes this schema. On failure, the acquire half makes the other thread's visible.
  return whole_.compare_exchange_strong(known, made.get(), std::memory_order_acq_rel) ? *made.release() : *known;
}

std::optional<std::size_t> SchemaData::find(std::string_view node, std::string_view variable) const noexcept {
  for (auto [entry, end] = by_hash.equal_range(key_hash(node, variable)); entry != end; ++entry) {
    const Variable& candidate = variables[entry->second];
    if (candidate.node == node && candidate.name == variable) return entry->second;
  }
  return std::nullopt;
}

std::size_t SchemaData::index_of(std::string_view node, std::string_view variable) const {
  if (const std::optional<std::size_t> index = find(node, variable)) return *index;
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const Variable& known : variables) names.push_back(known.full_name());
  const std::string wanted = std::string(node) + '.' + std::string(variable);
  throw Error("unknown variable " + in_quotes(wanted) + " in " + in_quotes(name) + suggestion(wanted, names));
}

const SchemaData::Variable& SchemaData::at(std::size_t index) const {
  if (index >= variables.size()) {
    throw Error("no variable has index " + std::to_string(index) + "; " + in_quotes(name) + " has " +
                std::to_string(variables.size()));
  }
  return variables[index];
}

}  // namespace detail

Schema::Schema(std::string name) : data_(std::make_shared<detail::SchemaData>()) { data_->name = std::move(name); }

detail::SchemaData& Schema::edit() {
  if (data_.use_count() > 1) data_ = std::make_shared<detail::SchemaData>(*data_);
  return *data_;
}

std::size_t Schema::add(std::string node, std::string variable, std::optional<Value> default_value) {
  if (variable == "$tags") throw Error("\"$tags\" needs no declaration: writing it adds tags");
  return edit().add(std::move(node), std::move(variable), std::move(default_value), 0);
}

void Schema::pull(std::size_t target, std::size_t source, Transform transform) {
  detail::check_new_ref(*data_, target, source);
  edit().variables[target].pull = {source, std::move(transform)};
}

void Schema::push(std::size_t source, std::size_t target, Transform transform) {
  detail::check_new_ref(*data_, source, target);
  edit().variables[source].push = {target, std::move(transform)};
}

const std::string& Schema::name() const noexcept { return data_->name; }

std::size_t Schema::size() const noexcept { return data_->variables.size(); }

std::optional<std::size_t> Schema::find(std::string_view node, std::string_view variable) const noexcept {
  return data_->find(node, variable);
}

const std::string& Schema::node(std::size_t index) const { return data_->at(index).node; }

const std::string& Schema::variable(std::size_t index) const { return data_->at(index).name; }

}  // namespace cellflow
