// Rows that hold the newest entries of several runs.
//
// When many runs wait for each commit, that commit has one small block of entries for each run. Giving each block its
// own row would change one page of the index per run. So the writer puts all the blocks into a single *shared* row.
// After many commits, it moves the entries to rows of their own runs. Until then, a reader sees a run's shared entries
// as that run's last block.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The shared rows together stay about this small, since every read of entries passes over them.
inline constexpr std::size_t most_shared_bytes = std::size_t{192} * 1024;

inline KeyRange all_shared_rows() { return KeyRange::named(RowKind::shared_entries, ""); }

// `block` must follow directly on its run's previous block.
void add_to_shared_row(std::string& row, const Row& block);

// Joins the blocks of each run, and returns those whose keys are in `range`, in order.
std::vector<Row> blocks_in_shared_rows(const std::vector<Row>& rows, const KeyRange& range);

}  // namespace cellflow::detail
