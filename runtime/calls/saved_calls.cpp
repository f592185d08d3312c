#include "runtime/calls/saved_calls.hpp"

#include <cellflow/context.hpp>
#include <cstdint>

#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

Value SavedCalls::once(const Value& record, NodeContext& context, const Value& request,
                       const std::function<Value()>& perform) {
  std::string identity(read<InputRecord>(record).key.bytes());
  put_value(identity, context.node());
  const Context node_context = context.context();
  put_varint(identity, node_context.path().size());
  for (const std::uint64_t index : node_context.path().subspan(1)) put_varint(identity, index);
  put_value(identity, request);
  const RecordKey key = key_of(identity, 0);
  // A retry exists to make the call again, so only the first attempt uses a saved answer.
  if (context.attempt() == 1) {
    if (const std::optional<std::string> saved = find(key)) return from_bytes(*saved);
  }
  Value result = perform();
  // After a stop request the result may be incomplete, so it is not saved.
  if (!context.stop_token().stop_requested()) add(key, to_bytes(result));
  return result;
}

}  // namespace cellflow::detail
