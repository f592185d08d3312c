// What the files that make Terms share.
#pragma once

#include <cellflow/error.hpp>
#include <cstddef>
#include <exception>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/expression/term.hpp"

namespace cellflow::detail::cel {

// A Term that is implemented by a lambda. See term().
template <class Evaluate>
class LambdaTerm final : public Term {
 public:
  explicit LambdaTerm(Evaluate evaluate) : evaluate_(std::move(evaluate)) {}

  const Value& evaluate(Scope& scope, Value& storage) const override {
    if constexpr (std::is_invocable_v<const Evaluate&, Scope&>) {
      storage = evaluate_(scope);
      return storage;
    } else {
      return evaluate_(scope, storage);
    }
  }

 private:
  Evaluate evaluate_;
};

// Makes a Term from a lambda. The lambda either has the signature of Term::evaluate(), or takes only the Scope and
// returns a new Value.
template <class Evaluate>
TermPointer term(Evaluate evaluate) {
  return std::make_unique<LambdaTerm<Evaluate>>(std::move(evaluate));
}

inline bool evaluate_condition(const Term& condition, Scope& scope, std::string_view what) {
  Value storage;
  return to_bool(condition.evaluate(scope, storage), what);
}

// Combines the operands of ||, &&, exists() or all(). An operand that equals `decisive` (true for ||, false for &&)
// decides the result, even if another operand fails. So the first error is kept, and thrown only if no operand decides.
class ShortCircuit {
 public:
  ShortCircuit(bool decisive, std::string_view what) noexcept : decisive_(decisive), what_(what) {}

  bool is_decided_by(const Term& operand, Scope& scope) {
    try {
      return evaluate_condition(operand, scope, what_) == decisive_;
    } catch (const Error&) {
      if (!error_) error_ = std::current_exception();
      return false;
    }
  }

  // Returns the result for the case that no operand was decisive, or throws the first error.
  bool undecided_result() const {
    if (error_) std::rethrow_exception(error_);
    return !decisive_;
  }

 private:
  bool decisive_;
  std::string_view what_;
  std::exception_ptr error_;
};

// Counts the items of a list or a map against the evaluation's budget, for as long as it is being built. Once it is
// finished, it counts as an item of whatever holds it.
class HeldItems {
 public:
  explicit HeldItems(Scope& scope) noexcept : scope_(scope), held_before_(scope.bytes_held) {}
  HeldItems(const HeldItems&) = delete;
  HeldItems& operator=(const HeldItems&) = delete;
  ~HeldItems() { scope_.bytes_held = held_before_; }

  Value add(Value item) {
    constexpr std::size_t most_bytes = std::size_t{512} << 20U;
    scope_.bytes_held += own_bytes(item);
    if (scope_.bytes_held > most_bytes) throw Error("the expression needs more than 512 MiB of memory");
    return item;
  }

 private:
  Scope& scope_;
  std::size_t held_before_;
};

}  // namespace cellflow::detail::cel
