// The part of Lowering that declares what stands in for a node in a test.
#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "runtime/workflow/lowering.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool makes_calls(const KindSpec& kind) {
  return std::visit([](const auto& spec) { return requires { spec.options; }; }, kind);
}

}  // namespace

// A mock that names a node's path comes before one that gives only its name.
std::optional<Binding> Lowering::mocked_node(const NodeSpec& spec, const NameScope& scope) {
  const std::string path = current_->id.substr(1);
  const auto mock_named = [&](const std::string& name) {
    return std::ranges::find_if(mocks_.values, [&](const MockSpec& mock) { return mock.node.text == name; });
  };
  auto mock = mock_named(path);
  if (mock == mocks_.values.end()) mock = mock_named(spec.name.text);
  const bool has_mock = mock != mocks_.values.end();
  const bool skips_sleep = mocks_.on_pause && std::holds_alternative<SleepSpec>(spec.kind);
  std::function<void(const std::string&)> refuse = makes_calls(spec.kind) ? mocks_.on_call : nullptr;
  if (std::holds_alternative<PauseSpec>(spec.kind)) refuse = mocks_.on_pause;
  if (!has_mock && !refuse && !skips_sleep) return std::nullopt;

  // The stand-in reads what the node would, so that it is skipped where the node would be.
  Binder names = binder(scope);
  std::set<std::string> used;
  collect_uses(spec, used);
  for (const std::string& name : used) {
    const Binding* const binding = scope.find(name);
    if (binding != nullptr && (binding->is_node || !binding->origin.empty())) names.add_argument(binding->variable);
  }
  if (has_mock) used_mocks_.insert(mock->node.text);
  const auto stand_in = [given = has_mock ? std::optional(*mock) : std::nullopt, refuse, path](cel::Scope& /*scope*/) {
    if (!given && !refuse) return Value();
    if (!given) refuse(path);
    if (!given || given->error) throw Error(given ? *given->error : "it has no mock");
    return given->value;
  };
  return Binding{.variable = function_node(spec, names, function_of(stand_in))};
}

void Lowering::check_mocks_are_used() const {
  std::vector<std::string> paths;
  for (const OutlineItem& item : outline_) {
    if (item.id.starts_with('.')) paths.push_back(item.id.substr(1));
  }
  for (const MockSpec& mock : mocks_.values) {
    if (!used_mocks_.contains(mock.node.text))
      mock.node.where.fail("there is no node " + in_quotes(mock.node.text) + " to mock" +
                           suggestion(mock.node.text, paths));
  }
}

}  // namespace cellflow::detail
