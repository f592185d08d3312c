// An entry in a durable run's log says what one finished node changed.
#pragma once

#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

// The optional parts of an entry.
struct EntryExtras {
  // The digest of the node's inputs. An entry has one only if a retry could change those inputs, as it can after a
  // failure has been collected.
  std::optional<std::uint64_t> digest{};
  std::vector<std::string> tags{};
};

// Appends the key that identifies an entry: its node and its context.
void put_entry_key(std::string& out, std::uint32_t node, std::span<const std::uint64_t> path);

// Encodes an entry. For a memory update, `values` holds the revision, the deltas and the rule firings. For any other
// node, `values` holds the outputs.
std::string make_entry(std::uint32_t node, std::span<const std::uint64_t> path, std::span<const Value> values,
                       const EntryExtras& extras);

struct Entry {
  std::uint32_t node = 0;
  std::vector<std::uint64_t> path;
  std::int64_t time_ns = 0;
  List values;
  EntryExtras extras;
};

// The functions below throw TraceError for damaged bytes. take_entry() removes one entry from the front of `block`.
std::string_view take_entry(std::string_view& block);
std::string_view key_of_entry(std::string_view entry);
Entry parse_entry(std::string_view entry);

// Returns the entry's node, and leaves its context in `path`.
std::uint32_t read_entry_key(std::string_view entry, std::vector<std::uint64_t>& path);

// Returns the same entry for another node.
std::string with_node(std::string_view entry, std::uint32_t node);

}  // namespace cellflow::detail
