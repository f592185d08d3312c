#include "trace/store/shared_entries.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {

void add_to_shared_row(std::string& row, const Row& block) {
  put_varint(row, block.key.name.size());
  row += block.key.name;
  put_varint(row, static_cast<std::uint64_t>(block.key.number));
  put_varint(row, block.data.size());
  row += block.data;
}

std::vector<Row> blocks_in_shared_rows(const std::vector<Row>& rows, const KeyRange& range) {
  const bool is_of_one_run = range.from.kind == range.to.kind && range.from.name == range.to.name;
  std::vector<Row> blocks;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const Row& row : rows) {
    for (ByteReader reader(row.data); !reader.rest().empty();) {
      const std::string_view run = reader.bytes(reader.varint());
      const auto first_sequence = static_cast<std::int64_t>(reader.varint());
      const std::string_view entries = reader.bytes(reader.varint());
      if (is_of_one_run && run != range.from.name) continue;
      const auto [position, is_new] = positions.try_emplace(run, blocks.size());
      if (is_new) blocks.push_back({{RowKind::entries, std::string(run), "", first_sequence}, ""});
      blocks[position->second].data += entries;
    }
  }
  std::erase_if(blocks, [&](const Row& block) { return block.key < range.from || block.key >= range.to; });
  std::ranges::sort(blocks, {}, &Row::key);
  return blocks;
}

}  // namespace cellflow::detail
