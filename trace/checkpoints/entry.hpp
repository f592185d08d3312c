// One entry of a durable run's log: what a finished node changed.
#pragma once

#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

// What only some entries have.
struct EntryExtras {
  // Of the node's inputs. An entry has one only if a failure had been collected, so that a retry could change them.
  std::optional<std::uint64_t> digest{};
  std::vector<std::string> tags{};
};

// A node and a context, as an entry spells them.
void put_entry_key(std::string& out, std::uint32_t node, std::span<const std::uint64_t> path);

// An update of memory has three values: its revision, its deltas and its firings. Any other node has its outputs.
std::string make_entry(std::uint32_t node, std::span<const std::uint64_t> path, std::span<const Value> values,
                       const EntryExtras& extras);

struct Entry {
  std::uint32_t node = 0;
  std::vector<std::uint64_t> path;
  std::int64_t time_ns = 0;
  List values;
  EntryExtras extras;
};

// These throw TraceError for damaged bytes. The first removes an entry from the front of `block`.
std::string_view take_entry(std::string_view& block);
std::string_view key_of_entry(std::string_view entry);
Entry parse_entry(std::string_view entry);

}  // namespace cellflow::detail
