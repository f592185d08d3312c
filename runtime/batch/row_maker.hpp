#pragma once

#include <cellflow/detail/tile.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/batch/row_writer.hpp"
#include "runtime/expression/kernel.hpp"
#include "runtime/workflow/compiled_rows.hpp"

namespace cellflow::detail {

// Where rows are written, and in which format.
struct RowTarget {
  const RowWriter* writer;
  OutputText* text;
  std::uint32_t* ends;  // in a tile, where each record's rows end in the text, by the record's row
};

// Appends the rows of one record to each target. Throws Error.
void make_rows(const CompiledRows& rows, cel::Scope& scope, std::span<const RowTarget> targets);

// The same for the records of a tile, whose function has `argument_count` arguments. Where the other would throw, this
// sets the record's output to unknown. Throws TileOverBudget.
void make_tile_rows(const CompiledRows& rows, TileCall& call, std::size_t argument_count,
                    std::span<const RowTarget> targets);

bool has_kernels(const CompiledRows& rows) noexcept;

}  // namespace cellflow::detail
