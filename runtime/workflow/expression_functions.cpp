#include "runtime/workflow/expression_functions.hpp"

namespace cellflow::detail {

std::unique_ptr<const Function> function_of_expression(cel::Compiled expression) {
  return function_of([term = std::move(expression.term)](cel::Scope& scope) { return term->value(scope); },
                     std::move(expression.kernel));
}

Map evaluate(const NamedTerms& terms, cel::Scope& scope) {
  Map map;
  for (const auto& [name, expression] : terms) map.set(name, expression.term->value(scope));
  return map;
}

std::function<Value(cel::Scope&)> function_of_with(NamedTerms terms) {
  return [shared = std::make_shared<const NamedTerms>(std::move(terms))](cel::Scope& scope) -> Value {
    return evaluate(*shared, scope);
  };
}

cel::KernelPointer kernel_of_map(const NamedTerms& terms) {
  cel::Kernels parts;
  for (const auto& [name, expression] : terms) {
    if (!expression.kernel) return nullptr;
    parts.push_back(cel::constant_kernel(name));
    parts.push_back(expression.kernel);
  }
  return cel::map_kernel(std::move(parts));
}

std::unique_ptr<const Function> function_of_map(NamedTerms terms) {
  cel::KernelPointer kernel = kernel_of_map(terms);
  return function_of([terms = std::move(terms)](cel::Scope& scope) { return evaluate(terms, scope); },
                     std::move(kernel));
}

}  // namespace cellflow::detail
