#include "trace/store/checkpoint_store.hpp"

#include <algorithm>

namespace cellflow::detail {

KeyRange KeyRange::numbers(RowKind kind, const std::string& name, const std::string& part, std::uint64_t from,
                           std::uint64_t to) {
  const auto stored = [](std::uint64_t number) {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX));
  };
  return {{kind, name, part, stored(from)}, {kind, name, part, stored(to)}};
}

KeyRange KeyRange::named(RowKind kind, const std::string& name) { return {{kind, name}, {kind, name + '\0'}}; }

KeyRange KeyRange::names_from(RowKind kind, const std::string& name) {
  return {{kind, name}, {static_cast<RowKind>(static_cast<int>(kind) + 1)}};
}

void CheckpointStore::commit(Changes changes) {
  write(std::move(changes));
  wait_until_committed();
}

std::optional<std::string> CheckpointReader::find(const Key& key) const {
  std::vector<Row> rows = read({key, {key.kind, key.name, key.part, key.number + 1}}, 1, Order::ascending);
  return rows.empty() ? std::nullopt : std::optional(std::move(rows[0].data));
}

}  // namespace cellflow::detail
