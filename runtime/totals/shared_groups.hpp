#pragma once

#include <memory>

#include "runtime/totals/groups.hpp"
#include "runtime/workflow/compiled_rows.hpp"

namespace cellflow::detail {

// All the groups of one result. Each thread adds rows to a part of its own, which it keeps for as long as that is
// small. So a result with few groups needs no merging until the end.
//
// Threads: any number may call own_part() and take_own_part_if_large(). One at a time may call merge().
class SharedGroups {
 public:
  // `rows` must have totals, and must outlive this object.
  explicit SharedGroups(const CompiledRows& rows);
  SharedGroups(const SharedGroups&) = delete;
  SharedGroups& operator=(const SharedGroups&) = delete;
  ~SharedGroups();

  Groups& own_part();

  // Returns null if the thread keeps its part. Otherwise the caller must see that the part is merged.
  std::unique_ptr<Groups> take_own_part_if_large();

  void merge(Groups& part) { merged_.merge(part); }

  // Every other call must have happened before this one.
  const Groups& finish();

 private:
  struct Parts;

  const CompiledRows& rows_;
  const std::unique_ptr<Parts> parts_;
  Groups merged_;
};

}  // namespace cellflow::detail
