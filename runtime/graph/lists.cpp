#include <cellflow/detail/lists.hpp>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <typeinfo>

namespace cellflow::detail {

Value borrow_item(const Value& list, Tag tag, const Type* type, const void* object, Value previous) {
  if (previous.is_null() || !ValueAccess::box(previous)->unique())
    previous = ValueAccess::adopt(tag, new AliasBox<Value>(list));
  static_cast<AliasBox<Value>*>(ValueAccess::box(previous))->point_at(type, object);
  return previous;
}

void throw_not_copyable(const std::type_info& type) {
  throw TypeError("cannot put a " + type_name(type) +
                  " in the loop's result: it cannot be copied, and something else still holds it (an outer value, a "
                  "list, or keep_frames); yield a new one, or a std::shared_ptr");
}

}  // namespace cellflow::detail
