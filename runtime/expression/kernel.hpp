// An expression is also compiled to a tree of Kernels, each of which does one operation on all the rows of a tile.
//
// A Kernel never fails. Where its Term would throw, it gives Datum::unknown(), and the row later runs through the
// Terms, which make the message.
#pragma once

#include <array>
#include <cellflow/detail/tile.hpp>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/pattern.hpp"
#include "runtime/expression/term.hpp"
#include "runtime/graph/tile_data.hpp"
#include "runtime/graph/tile_memory.hpp"

namespace cellflow::detail::cel {

using DatumKind = Datum::Kind;

inline bool is_numeric(const Datum& datum) noexcept {
  return datum.kind == DatumKind::integer || datum.kind == DatumKind::real;
}

inline double real_of(const Datum& number) noexcept {
  return number.kind == DatumKind::real ? number.real() : static_cast<double>(number.integer());
}

// What a Scope is to a Term.
struct TileScope {
  explicit TileScope(const TileCall& call) noexcept : arguments(call.arguments), memory(*call.memory) {}

  const Column* arguments;
  TileMemory& memory;
  std::array<Column, local_count> locals;
};

// Threads: any number may evaluate at once.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  // Returns the column that has the results for `rows`. That is either a column that exists already, or `room`, in
  // which no other rows are changed. Throws TileOverBudget.
  virtual Column evaluate(TileScope& scope, Rows rows, Datum* room) const = 0;

  // As evaluate(), but the results are always in `out`.
  void evaluate_into(TileScope& scope, Rows rows, Datum* out) const;
};

using KernelPointer = std::shared_ptr<const Kernel>;
using Kernels = std::vector<KernelPointer>;

// The results of a Kernel, together with the room for them.
class Evaluated {
 public:
  Evaluated(const Kernel& kernel, TileScope& scope, Rows rows)
      : room_(scope.memory), column_(kernel.evaluate(scope, rows, room_.rows())) {}

  Column column() const noexcept { return column_; }

 private:
  TileMemory::Scratch room_;
  Column column_;
};

// Makes a Kernel from a lambda that takes the arguments of Kernel::evaluate(), and puts its results into `room`.
template <class Fill>
KernelPointer kernel_of(Fill fill) {
  class Filling final : public Kernel {
   public:
    explicit Filling(Fill given) : fill_(std::move(given)) {}

    [[gnu::flatten]] Column evaluate(TileScope& scope, Rows rows, Datum* room) const override {
      fill_(scope, rows, room);
      return Column(room);
    }

   private:
    Fill fill_;
  };
  return std::make_shared<Filling>(std::move(fill));
}

// Returns the result of an operation on Values, which is how a Kernel does what it has no faster way for.
template <class Operation>
[[gnu::noinline]] Datum by_values(TileMemory& memory, Operation operation) {
  constexpr std::size_t work_of_exception = 2048;
  try {
    return kept_datum(operation(), memory);
  } catch (const Error&) {
    memory.spend(work_of_exception);
    return Datum::unknown();
  }
}

// These correspond to the functions in term.hpp.
KernelPointer constant_kernel(Value value);
KernelPointer argument_kernel(std::size_t index);
KernelPointer local_kernel(std::size_t depth);
KernelPointer select_kernel(KernelPointer map, std::string key, bool only_test);
KernelPointer list_kernel(Kernels items);
KernelPointer map_kernel(Kernels keys_and_values);
KernelPointer macro_kernel(const Macro& macro, Kernels parts);
KernelPointer bind_kernel(std::size_t depth, Kernels parts);
KernelPointer alternative_kernel(bool unwraps, Kernels parts);
KernelPointer operator_kernel(const std::string& symbol, const Kernels& operands);
KernelPointer call_kernel(const Builtin& function, Kernels arguments);
KernelPointer match_kernel(KernelPointer text, Pattern pattern);

// Gives unknown wherever `condition` is not a bool.
KernelPointer condition_kernel(KernelPointer condition);

// These correspond to optional_item_of() and chained_item_of().
Datum optional_item(const Datum& container, const Datum& key, TileMemory& memory);
Datum chained_item(const Datum& optional, const Datum& key, TileMemory& memory);

inline bool holds_a_map(const Datum& datum) noexcept {
  return datum.kind == DatumKind::value && ValueAccess::tag(datum.value()) == Tag::map;
}

inline bool is_map_datum(const Datum& datum) noexcept { return datum.kind == DatumKind::map || holds_a_map(datum); }

// Returns the value of `key`, or unknown if the Datum is not a map that has the key.
Datum look_up(const Datum& map, std::string_view key) noexcept;

// Returns whether the map has `key` as a bool, or unknown if the Datum is not a map.
Datum has_key(const Datum& map, std::string_view key) noexcept;

}  // namespace cellflow::detail::cel
