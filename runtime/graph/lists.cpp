#include <cellflow/detail/lists.hpp>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <typeinfo>

namespace cellflow::detail {

Value borrow_item(const Value& list, Tag tag, const Type* type, const void* object, Value previous) {
  if (previous.is_null() || ValueAccess::box(previous)->owns_object() || !ValueAccess::box(previous)->unique())
    previous = ValueAccess::adopt(tag, new AliasBox<Value>(list));
  static_cast<AliasBox<Value>*>(ValueAccess::box(previous))->point_at(type, object);
  return previous;
}

void throw_not_copyable(const std::type_info& type) {
  throw TypeError("cannot put a " + type_name(type) +
                  " in the loop's result: it cannot be copied, and something else still holds it (an outer value, a "
                  "list, or keep_frames); yield a new one, or a std::shared_ptr");
}

void throw_not_takeable(const std::type_info& type) {
  throw TypeError(
      "cannot take a " + type_name(type) +
      ": it cannot be copied, and something else still holds it (the caller's inputs, keep_frames, an asynchronous "
      "or abandoned node, or a list, carry(), call or result that was given it without take())");
}

}  // namespace cellflow::detail
