#include "state/memory/field_value.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>

namespace cellflow::detail {

bool same_data(const Value& first, const Value& second) noexcept {
  if (first.kind() != second.kind()) return false;
  const bool same_bits =
      ValueAccess::tag(first) == ValueAccess::tag(second) && ValueAccess::bits(first) == ValueAccess::bits(second);
  if (same_bits && ValueAccess::boxed(first)) return true;
  switch (first.kind()) {
    case Value::Kind::null: return true;
    case Value::Kind::string: return first.as_string() == second.as_string();
    case Value::Kind::list: return std::ranges::equal(first.as_list(), second.as_list(), same_data);
    case Value::Kind::map:
      return std::ranges::equal(first.as_map(), second.as_map(), [](const Map::Entry& a, const Map::Entry& b) {
        return a.first == b.first && same_data(a.second, b.second);
      });
    default: return same_bits;
  }
}

bool extends(const Value& shorter, const Value& longer) noexcept {
  if (shorter.kind() != Value::Kind::list || longer.kind() != Value::Kind::list) return false;
  const List& start = shorter.as_list();
  const List& whole = longer.as_list();
  return &start == &whole ||
         (start.size() <= whole.size() && std::equal(start.begin(), start.end(), whole.begin(), same_data));
}

struct FieldValue::Item {
  Item(Value item, std::shared_ptr<const Item> earlier) noexcept : value(std::move(item)), before(std::move(earlier)) {}
  Item(const Item&) = delete;
  Item& operator=(const Item&) = delete;

  // A chain can be too long for a recursive destructor. So only the outermost one destroys further items, in a loop.
  ~Item() {
    static thread_local std::shared_ptr<const Item>* to_destroy = nullptr;
    if (to_destroy != nullptr) {
      *to_destroy = std::move(before);
      return;
    }
    to_destroy = &before;
    while (before) std::exchange(before, nullptr).reset();
    to_destroy = nullptr;
  }

  Value value;
  std::shared_ptr<const Item> before;
};

// The whole list is kept here and not in an Item, so that a later version does not keep it alive.
struct FieldValue::Grown {
  Grown(std::shared_ptr<const Item> item, std::size_t items) noexcept : last(std::move(item)), count(items) {}

  std::shared_ptr<const Item> last;
  std::size_t count;
  mutable std::once_flag is_whole;
  mutable Value whole;
};

std::size_t FieldValue::appended_count() const noexcept { return grown_ ? grown_->count : 0; }

std::size_t FieldValue::list_size() const noexcept { return read<List>(start_).size() + appended_count(); }

const FieldValue::Item* FieldValue::last_item() const noexcept { return grown_ ? grown_->last.get() : nullptr; }

const Value& FieldValue::whole_list() const {
  std::call_once(grown_->is_whole, [this] {
    List items(list_size());
    std::ranges::copy(start_.as_list(), items.begin());
    auto place = items.rbegin();
    for (const Item* item = last_item(); item != nullptr; item = item->before.get(), ++place) *place = item->value;
    grown_->whole = std::move(items);
  });
  return grown_->whole;
}

FieldValue FieldValue::with_item(Value item) const {
  FieldValue longer(start_);
  auto last = std::make_shared<const Item>(std::move(item), grown_ ? grown_->last : nullptr);
  longer.grown_ = std::make_shared<const Grown>(std::move(last), appended_count() + 1);
  return longer;
}

bool FieldValue::is_same_as(const FieldValue& other) const {
  if (last_item() == other.last_item()) return same_data(start_, other.start_);
  if (!is_list() || !other.is_list() || list_size() != other.list_size()) return false;
  return same_data(get(), other.get());
}

std::optional<List> FieldValue::appended_since(const FieldValue& earlier) const {
  if (!is_list() || !earlier.is_list() || list_size() < earlier.list_size()) return std::nullopt;
  if (&start_.as_list() == &earlier.start_.as_list()) {
    List items(appended_count() - earlier.appended_count());
    const Item* item = last_item();
    for (auto place = items.rbegin(); place != items.rend(); ++place, item = item->before.get()) *place = item->value;
    if (item == earlier.last_item()) return items;
  }
  if (!extends(earlier.get(), get())) return std::nullopt;
  return List(get().as_list().begin() + std::ssize(earlier.get().as_list()), get().as_list().end());
}

}  // namespace cellflow::detail
