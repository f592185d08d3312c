#include "trace/checkpoints/entry.hpp"

#include <cstddef>

#include "state/cells/span_log.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

constexpr std::uint64_t has_digest = 1;
constexpr std::uint64_t has_tags = 2;

ByteReader body_of(std::string_view entry) {
  ByteReader reader(entry);
  return ByteReader(reader.bytes(reader.varint()));
}

}  // namespace

void put_entry_key(std::string& out, std::uint32_t node, std::span<const std::uint64_t> path) {
  put_varint(out, node);
  put_varint(out, path.size());
  for (const std::uint64_t index : path) put_varint(out, index);
}

std::string make_entry(std::uint32_t node, std::span<const std::uint64_t> path, std::span<const Value> values,
                       const EntryExtras& extras) {
  std::string body;
  body.reserve(64);
  put_entry_key(body, node, path);
  put_fixed(body, static_cast<std::uint64_t>(unix_time_ns()));
  put_varint(body, (extras.digest ? has_digest : 0) | (extras.tags.empty() ? 0 : has_tags));
  if (extras.digest) put_fixed(body, *extras.digest);
  if (!extras.tags.empty()) put_value(body, Value::of(extras.tags));
  for (const Value& value : values) put_value(body, value);
  std::string size;
  put_varint(size, body.size());
  body.insert(0, size);
  return body;
}

std::string_view take_entry(std::string_view& block) {
  ByteReader reader(block);
  reader.bytes(reader.varint());
  const std::string_view entry = block.substr(0, block.size() - reader.rest().size());
  block = reader.rest();
  return entry;
}

std::string_view key_of_entry(std::string_view entry) {
  ByteReader reader = body_of(entry);
  const std::string_view body = reader.rest();
  reader.varint();
  for (std::size_t depth = reader.count(); depth > 0; --depth) reader.varint();
  return body.substr(0, body.size() - reader.rest().size());
}

std::uint32_t read_entry_key(std::string_view entry, std::vector<std::uint64_t>& path) {
  ByteReader reader = body_of(entry);
  const auto node = static_cast<std::uint32_t>(reader.varint());
  path.resize(reader.count());
  for (std::uint64_t& index : path) index = reader.varint();
  return node;
}

std::string with_node(std::string_view entry, std::uint32_t node) {
  ByteReader reader = body_of(entry);
  reader.varint();
  std::string body;
  put_varint(body, node);
  body += reader.rest();
  std::string whole;
  put_varint(whole, body.size());
  return whole + body;
}

Entry parse_entry(std::string_view entry) {
  ByteReader reader = body_of(entry);
  Entry parsed;
  parsed.node = static_cast<std::uint32_t>(reader.varint());
  for (std::size_t depth = reader.count(); depth > 0; --depth) parsed.path.push_back(reader.varint());
  parsed.time_ns = static_cast<std::int64_t>(reader.fixed());
  const std::uint64_t flags = reader.varint();
  if ((flags & has_digest) != 0) parsed.extras.digest = reader.fixed();
  if ((flags & has_tags) != 0) parsed.extras.tags = reader.value().as<std::vector<std::string>>();
  while (!reader.rest().empty()) parsed.values.push_back(reader.value());
  return parsed;
}

}  // namespace cellflow::detail
