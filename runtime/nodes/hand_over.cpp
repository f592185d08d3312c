#include "runtime/nodes/hand_over.hpp"

#include <string>
#include <utility>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {

Value hand_over(Slot& slot, bool keeps_digest) {
  const Value& value = slot.peek();
  if (!ValueAccess::boxed(value)) return value;
  const Value* const tags = value.kind() == Value::Kind::map ? value.as_map().find(tags_key) : nullptr;
  if (tags == nullptr && !keeps_digest) return slot.exchange({});
  Map left;
  if (tags != nullptr) left.set(std::string(tags_key), *tags);
  Value remains = wrap<Map>(std::move(left));
  if (keeps_digest) ValueAccess::box(remains)->remember_digest(digest(value));
  return slot.exchange(std::move(remains));
}

}  // namespace cellflow::detail
