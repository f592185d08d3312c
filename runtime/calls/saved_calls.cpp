#include "runtime/calls/saved_calls.hpp"

#include <cellflow/context.hpp>
#include <cstdint>
#include <utility>

#include "runtime/records/record_key.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {

SavedCalls::Call SavedCalls::identify(const Value& record, const NodeContext& context, const Value& request,
                                      std::string source) {
  const auto& input = read<InputRecord>(record);
  std::string identity(input.key.bytes());
  put_value(identity, context.node());
  const Context node_context = context.context();
  put_varint(identity, node_context.path().size());
  for (const std::uint64_t index : node_context.path().subspan(1)) put_varint(identity, index);
  put_value(identity, request);
  Call call{.key = key_of(identity, 0), .old_key = std::nullopt, .source = std::move(source)};
  if (input.old_key != nullptr) call.old_key = key_of(identity.replace(0, sizeof(RecordKey), *input.old_key), 0);
  return call;
}

// A retry exists to make the call again, so only the first attempt uses a saved answer.
std::optional<Value> SavedCalls::recall(const Call& call, const NodeContext& context) {
  if (context.attempt() != 1) return std::nullopt;
  std::optional<std::string> saved = find(call.key);
  if (!saved && call.old_key) saved = find(*call.old_key);
  if (!saved) return std::nullopt;
  add(call.source, call.key, *saved);
  return from_bytes(*saved);
}

// After a stop request the answer may be incomplete, so it is not saved.
void SavedCalls::save(const Call& call, const NodeContext& context, const Value& answer) {
  if (!context.stop_token().stop_requested()) add(call.source, call.key, to_bytes(answer));
}

}  // namespace cellflow::detail
