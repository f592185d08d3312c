#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/graph/chunk_ends.hpp"
#include "runtime/records/record.hpp"

namespace cellflow::detail {

// A chunk of a stream whose items are InputRecords.
class RecordItems : public ItemChunk {
 public:
  std::size_t size() const noexcept final { return records().size(); }
  std::uint64_t index(std::size_t item) const noexcept final { return records()[item].index; }
  Value value(std::size_t item) const final { return Value::of(records()[item]); }

  void point_at(std::size_t first, std::span<Datum> items) const noexcept final {
    const std::span<const InputRecord> given = records().subspan(first);
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = Datum::pointing_at(Datum::Kind::object, &given[i]);
  }

 protected:
  virtual std::span<const InputRecord> records() const noexcept = 0;
};

}  // namespace cellflow::detail
