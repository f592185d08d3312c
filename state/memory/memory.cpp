#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "state/encoding/text.hpp"
#include "state/memory/memory_data.hpp"

namespace cellflow {
namespace detail {
namespace {

template <class Named>
[[noreturn]] void refuse_unknown(const char* what, std::string_view name, const std::vector<Named>& known) {
  throw MemoryError(std::string("unknown memory ") + what + ' ' + in_quotes(name) + suggestion(name, names_of(known)));
}

Value checked(const std::string& field, Value (*normalise)(const Value&), const Value& value) {
  try {
    return normalise(value);
  } catch (const Error& error) {
    throw MemoryError(field + ": " + error.what());
  }
}

bool is_valid_name(std::string_view name) noexcept { return !name.empty() && name.find('.') == std::string_view::npos; }

}  // namespace

Value MemoryLayout::FieldInfo::normalise(const Value& value) const { return checked(name, type->normalise, value); }

Value MemoryLayout::FieldInfo::normalise_item(const Value& item) const {
  if (type->normalise_item == nullptr) throw MemoryError(name + " is not a vector, so nothing can be appended to it");
  return checked(name, type->normalise_item, item);
}

std::size_t MemoryLayout::layer_index(std::string_view name) const {
  const auto found = std::ranges::find(layers, name, &Layer::name);
  if (found == layers.end()) refuse_unknown("layer", name, layers);
  return static_cast<std::size_t>(found - layers.begin());
}

std::size_t MemoryLayout::field_index(std::string_view name) const {
  const Value* position = positions.find(name);
  if (position == nullptr) refuse_unknown("field", name, fields);
  return read<std::size_t>(*position);
}

Memory MemoryAccess::with_plain(const Memory& memory, std::size_t field, FieldValue value) {
  MemoryData changed = data(memory);
  changed.values[field] = std::move(value);
  return make(std::move(changed));
}

Memory MemoryAccess::with_revision(const Memory& memory, std::uint64_t revision) {
  return make({.layout = data(memory).layout, .values = data(memory).values, .revision = revision});
}

Map MemoryAccess::fields(const Memory& memory) {
  const MemoryData& held = data(memory);
  Map all;
  for (std::size_t i = 0; i < held.values.size(); ++i) all.set(held.layout->fields[i].name, held.values[i].get());
  return all;
}

}  // namespace detail

using detail::MemoryAccess;
using detail::MemoryLayout;

MemorySchema::MemorySchema() : layout_(std::make_shared<const MemoryLayout>()) {
  add_layer("core", LayerAccess::read_only);
  add_layer("semantic");
  add_layer("episodic", LayerAccess::append_only);
  add_layer("workflow");
  add_layer("working");
}

void MemorySchema::add_layer(std::string name, LayerAccess access) {
  if (!detail::is_valid_name(name))
    throw MemoryError(detail::in_quotes(name) + " cannot name a layer; a name is not empty and has no dot");
  if (std::ranges::count(layout_->layers, name, &MemoryLayout::Layer::name) != 0) {
    throw MemoryError("the layer " + detail::in_quotes(name) + " exists already");
  }
  auto layout = std::make_shared<MemoryLayout>(*layout_);
  layout->layers.push_back({std::move(name), access});
  layout_ = std::move(layout);
}

void MemorySchema::add_field(const std::string& name, const detail::FieldType& type, const Value& default_value) {
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos || !detail::is_valid_name(name.substr(dot + 1))) {
    throw MemoryError(detail::in_quotes(name) + " cannot name a field; write \"layer.field\"");
  }
  if (layout_->positions.find(name) != nullptr)
    throw MemoryError("the field " + detail::in_quotes(name) + " exists already");
  MemoryLayout::FieldInfo field{
      .name = name, .layer = layout_->layer_index(name.substr(0, dot)), .type = &type, .default_value = {}};
  if (layout_->layers[field.layer].access == LayerAccess::append_only && type.normalise_item == nullptr) {
    throw MemoryError(name + " is in an append-only layer, so it must be a vector");
  }
  field.default_value = field.normalise(default_value);
  auto layout = std::make_shared<MemoryLayout>(*layout_);
  layout->positions.set(name, layout->fields.size());
  layout->fields.push_back(std::move(field));
  layout_ = std::move(layout);
}

const Value& Memory::at(std::string_view field) const { return MemoryAccess::field(*this, field).get(); }

Memory Memory::with(std::string_view field, const Value& value) const {
  const std::size_t index = data_->layout->field_index(field);
  detail::FieldValue plain(data_->layout->fields[index].normalise(value));
  if (plain.is_same_as(data_->values[index])) return *this;
  return MemoryAccess::with_plain(*this, index, std::move(plain));
}

Memory Memory::with_item(std::string_view field, const Value& item) const {
  const std::size_t index = data_->layout->field_index(field);
  Value plain = data_->layout->fields[index].normalise_item(item);
  return MemoryAccess::with_plain(*this, index, data_->values[index].with_item(std::move(plain)));
}

Value Memory::to_value() const {
  const MemoryLayout& layout = *data_->layout;
  std::vector<Map> by_layer(layout.layers.size());
  for (std::size_t i = 0; i < layout.fields.size(); ++i) {
    const MemoryLayout::FieldInfo& field = layout.fields[i];
    by_layer[field.layer].set(field.name.substr(layout.layers[field.layer].name.size() + 1), data_->values[i].get());
  }
  Map layers;
  for (std::size_t i = 0; i < by_layer.size(); ++i) layers.set(layout.layers[i].name, std::move(by_layer[i]));
  return layers;
}

std::vector<FieldChange> difference(const Memory& before, const Memory& after) {
  const detail::MemoryData& now = MemoryAccess::data(after);
  std::vector<FieldChange> changes;
  for (std::size_t i = 0; i < now.values.size(); ++i) {
    const std::string& name = now.layout->fields[i].name;
    const detail::FieldValue& old = MemoryAccess::field(before, name);
    if (!old.is_same_as(now.values[i])) changes.push_back({name, old.get(), now.values[i].get()});
  }
  return changes;
}

}  // namespace cellflow
