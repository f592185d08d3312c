// Turns compiled expressions into the Functions of a plan's nodes.
#pragma once

#include <cellflow/detail/function.hpp>
#include <cellflow/value.hpp>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runtime/expression/compiler.hpp"
#include "runtime/expression/kernel.hpp"

namespace cellflow::detail {

// Makes a Function that calls `compute` with the node's arguments as a cel::Scope, and publishes the result. If there
// is a `kernel`, it must give the same results for a tile, and `compute` must have no effects.
template <class Compute>
std::unique_ptr<const Function> function_of(Compute compute, cel::KernelPointer kernel = nullptr) {
  class Computed final : public Function {
   public:
    Computed(Compute given, cel::KernelPointer for_tiles) : compute_(std::move(given)), kernel_(std::move(for_tiles)) {}

    void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
      cel::Scope scope(arguments, levels, &context);
      outputs->publish(compute_(scope));
    }

    TileForm tile_form() const noexcept override { return kernel_ ? TileForm::pure : TileForm::none; }

    void call_tile(TileCall& call) const override {
      cel::TileScope scope(call);
      kernel_->evaluate_into(scope, call.rows, call.outputs);
    }

   private:
    Compute compute_;
    cel::KernelPointer kernel_;
  };
  return std::make_unique<Computed>(std::move(compute), std::move(kernel));
}

std::unique_ptr<const Function> function_of_expression(cel::Compiled expression);

// Compiled expressions, each with its name.
using NamedTerms = std::vector<std::pair<std::string, cel::Compiled>>;

// Returns a map from the name of each expression to its value.
Map evaluate(const NamedTerms& terms, cel::Scope& scope);

// Returns a function that makes the same map. Unlike the terms, it can be copied.
std::function<Value(cel::Scope&)> function_of_with(NamedTerms terms);

// Returns the Kernel that makes the same map, or null if an expression has no Kernel.
cel::KernelPointer kernel_of_map(const NamedTerms& terms);

std::unique_ptr<const Function> function_of_map(NamedTerms terms);

}  // namespace cellflow::detail
