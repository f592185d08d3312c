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

KeyRange KeyRange::only(const Key& key) { return {key, {key.kind, key.name, key.part, key.number + 1}}; }

KeyRange KeyRange::named(RowKind kind, const std::string& name) { return {{kind, name}, {kind, name + '\0'}}; }

KeyRange KeyRange::names_from(RowKind kind, const std::string& name) {
  return {{kind, name}, {static_cast<RowKind>(static_cast<int>(kind) + 1)}};
}

void CheckpointStore::commit(Changes changes) {
  write(std::move(changes));
  wait_until_committed();
}

std::optional<std::string> CheckpointReader::find(const Key& key) const {
  std::vector<Row> rows = read(KeyRange::only(key), 1, Order::ascending);
  return rows.empty() ? std::nullopt : std::optional(std::move(rows[0].data));
}

void CheckpointReader::scan(KeyRange range, const std::function<bool(Row& row)>& visit) const {
  const ReadLimit page(256, std::size_t{256} * 1024);
  for (;;) {
    std::vector<Row> rows = read(range, page, Order::ascending);
    if (rows.empty()) return;
    range.from = KeyRange::only(rows.back().key).to;
    ReadLimit left = page;
    for (Row& row : rows) {
      left.count(row);
      if (!visit(row)) return;
    }
    if (!left.is_reached()) return;
  }
}

}  // namespace cellflow::detail
