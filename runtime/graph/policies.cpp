// The members of GraphBuilder that set a node's Policy.
#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/rate_limit.hpp>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "runtime/graph/graph_builder.hpp"

namespace cellflow::detail {
namespace {

std::string type_names(std::span<const std::type_info* const> types) {
  std::string names;
  for (const std::type_info* type : types) names += (names.empty() ? "" : ", ") + type_name(*type);
  return names.empty() ? "nothing" : names;
}

}  // namespace

// One change to a node's Policy. It edits a copy, since plans that were compiled earlier share the old Policy.
class GraphBuilder::PolicyChange {
 public:
  PolicyChange(const Node& ref, std::string method) : builder(ref.graph_.lock()), method_(std::move(method)) {
    if (!builder) throw GraphError(method_ + " was called on a Ref that is empty, or whose graph is gone");
    const Variable& variable = builder->graph_.variables[ref.variable_];
    if (variable.role != Role::output)
      throw GraphError(method_ + " is for nodes, and " + builder->describe(ref.variable_) + " is not one");
    index = variable.node;
    const NodeKind kind = node().plan.kind;
    if (kind == NodeKind::update) refuse("cannot apply to an update of memory");
    if (node().plan.sleep) refuse("cannot apply to a sleep");
    if (kind == NodeKind::pause && method_ != "timeout()" && method_ != "fallback()")
      refuse("cannot apply to a pause, which takes only timeout() and fallback()");
    if (kind == NodeKind::in_order) refuse("cannot apply to a stage; call it on the nodes inside");
    if (node().plan.policy) policy = *node().plan.policy;
  }

  DeclaredNode& node() const noexcept { return builder->graph_.nodes[index]; }

  [[noreturn]] void refuse(const std::string& why) const { throw GraphError(node().path + ": " + method_ + ' ' + why); }

  void require_function_node() const {
    if (node().plan.compound) refuse("is for a node that is one function; call it on the nodes inside");
  }

  void require_no_memory() const {
    if (node().passes_memory)
      refuse("cannot apply to a node that carries or updates memory; call it on the nodes inside");
  }

  void apply() { node().plan.policy = std::make_shared<const Policy>(std::move(policy)); }

  std::shared_ptr<GraphBuilder> builder;
  std::uint32_t index = 0;
  Policy policy;

 private:
  std::string method_;
};

void GraphBuilder::set_blocking(const Node& ref) {
  PolicyChange change(ref, "blocking()");
  change.require_function_node();
  if (change.policy.call == Policy::Call::async) change.refuse("cannot apply to an asynchronous node");
  change.policy.call = Policy::Call::blocking;
  change.apply();
}

void GraphBuilder::set_self_timed_async(const Node& ref) {
  PolicyChange change(ref, "make_asynchronous()");
  change.require_function_node();
  change.policy.call = Policy::Call::async;
  change.policy.makes_requests = true;
  change.apply();
}

void GraphBuilder::add_resource(const Node& ref, std::string_view resource) {
  PolicyChange change(ref, "uses()");
  change.require_function_node();
  std::vector<std::string>& resources = change.policy.resources;
  const auto position = std::ranges::lower_bound(resources, resource);
  if (position == resources.end() || *position != resource) resources.emplace(position, resource);
  change.apply();
}

void GraphBuilder::set_concurrency(const Node& ref, std::shared_ptr<Concurrency> limit) {
  PolicyChange change(ref, "concurrency");
  change.require_function_node();
  change.policy.concurrency = std::move(limit);
  change.apply();
}

void GraphBuilder::set_rate_limit(const Node& ref, const RateLimit& limit) {
  PolicyChange change(ref, "rate_limit()");
  change.require_function_node();
  Route route = change.policy.route ? *change.policy.route : Route();
  if (route.limiter) change.refuse("was called twice; one RateLimit can hold several rates");
  route.limiter = limit.limiter_;
  change.policy.route = std::make_shared<const Route>(std::move(route));
  change.apply();
}

void GraphBuilder::set_route(const Node& ref, std::shared_ptr<const Route> route) {
  PolicyChange change(ref, "set_route()");
  change.policy.route = std::move(route);
  change.apply();
}

void GraphBuilder::set_timeout(const Node& ref, std::chrono::nanoseconds limit) {
  PolicyChange change(ref, "timeout()");
  if (limit.count() <= 0) change.refuse("needs a time above zero");
  change.policy.timeout = limit;
  change.apply();
}

void GraphBuilder::set_retry(const Node& ref, const Retry& retry) {
  PolicyChange change(ref, "retry()");
  change.require_no_memory();
  if (retry.backoff.is_negative() || retry.max_backoff.is_negative())
    change.refuse("needs waits that are not negative");
  if (!std::isfinite(retry.factor) || retry.factor < 1) change.refuse("needs a factor of at least 1");
  if (std::isnan(retry.jitter) || retry.jitter < 0 || retry.jitter > 1) change.refuse("needs a jitter from 0 to 1");
  const auto inside = std::span(change.builder->graph_.nodes).subspan(change.index, change.node().end - change.index);
  if (std::ranges::any_of(inside, [](const DeclaredNode& node) { return node.plan.kind == NodeKind::stream; }))
    change.refuse("cannot repeat a stream, whose items are gone once read; call it on the nodes inside");
  change.policy.retry = retry;
  change.apply();
}

void GraphBuilder::set_fallback(const Node& ref, std::shared_ptr<const Function> function, std::span<const Node> inputs,
                                std::span<const std::type_info* const> outputs) {
  PolicyChange change(ref, "fallback()");
  GraphBuilder& self = *change.builder;
  change.require_no_memory();
  if (change.policy.fallback) change.refuse("was called twice");
  if (change.node().block != self.current_block_) change.refuse("must be called in the body that declares the node");

  const PlanNode& node = change.node().plan;
  std::vector<const std::type_info*> wanted;
  if (node.has_value) {
    for (std::uint32_t i = 0; i < node.outputs; ++i)
      wanted.push_back(self.graph_.variables[node.first_output_variable + i].type->info);
  }
  if (!std::ranges::equal(wanted, outputs, [](auto* first, auto* second) { return *first == *second; }))
    change.refuse("gives " + type_names(outputs) + ", but the node gives " + type_names(wanted));

  // Every input is checked first, so that a bad one throws before the graph has changed.
  for (const Node& input : inputs) self.variable_of(change.index, input);
  for (const Node& input : inputs)
    change.policy.fallback_arguments.push_back(self.operand(self.read(change.index, input)));
  change.policy.fallback = std::move(function);
  change.apply();
}

}  // namespace cellflow::detail
