#include "runtime/calls/saved_calls.hpp"

#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

Value SavedCalls::once(const Value& record, NodeContext& context, const Value& request,
                       const std::function<Value()>& perform) {
  std::string name(read<InputRecord>(record).key.bytes());
  put_value(name, context.node());
  const Context place = context.context();
  put_varint(name, place.path().size());
  for (const std::uint64_t index : place.path().subspan(1)) put_varint(name, index);
  put_value(name, request);
  const RecordKey key = key_of(name, 0);
  // A retry is there to ask again.
  if (const std::optional<std::string> saved = context.attempt() == 1 ? find(key) : std::nullopt)
    return from_bytes(*saved);
  Value result = perform();
  if (!context.stop_token().stop_requested()) add(key, to_bytes(result));  // or else it may have been cut short
  return result;
}

}  // namespace cellflow::detail
