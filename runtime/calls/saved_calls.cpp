#include "runtime/calls/saved_calls.hpp"

#include <cellflow/context.hpp>

#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

RecordKey CallKey::key_of_request(std::string_view identity, const Value& request) {
  std::string bytes(identity);
  put_value(bytes, request);
  return key_of(bytes, 0);
}

CallKey CallKey::of(const InputRecord& record, const NodeContext& context, std::uint64_t node,
                    const RecordKey& request_key, const Value& request) {
  std::string place;
  put_value(place, context.node());
  const Context node_context = context.context();
  put_varint(place, node_context.path().size());
  for (const std::uint64_t index : node_context.path().subspan(1)) put_varint(place, index);

  CallKey key{.request = request_key, .record = record.key, .node = node, .position = record.index};
  key.exact = key_of(std::string(record.key.bytes()).append(place).append(request_key.bytes()), 0);
  if (record.old_key != nullptr) key.old = key_of(*record.old_key + place + to_bytes(request), 0);
  return key;
}

}  // namespace cellflow::detail
