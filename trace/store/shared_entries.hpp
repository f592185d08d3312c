// Rows that hold the newest entries of several runs.
//
// When many runs wait for each commit, a round has one small block of entries for each. A row for each block would
// change a page of the index for each run. So such a round writes a single *shared* row. Later the entries are moved to
// rows of their runs, many rounds' worth at a time. Until then, a reader sees them as each run's last block.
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
