#include "runtime/host/capacity.hpp"

#include <cellflow/runtime.hpp>

#include "state/encoding/text.hpp"

namespace cellflow::detail {

Capacity::Capacity(const RuntimeOptions& options) : limits_(options.limits) {
  if (limits_.blocking_threads == 0) throw Error("the limit blocking_threads must be at least 1");
  if (limits_.max_in_flight == 0 && limits_.max_queued != 0)
    throw Error("the limit max_queued needs max_in_flight, without which no run is queued");
  if (limits_.max_in_flight != 0) cap_ = std::make_shared<AsyncSemaphore>(limits_.max_in_flight);
  for (const auto& [name, size] : options.resources) {
    if (size == 0) throw Error("the resource " + in_quotes(name) + " needs a size of at least 1");
    resources_.emplace(name, std::make_shared<AsyncSemaphore>(size));
  }
}

std::unique_ptr<Permit> Capacity::request_permit(const PlanData& plan, bool may_queue) const {
  auto permit = std::make_unique<Permit>(cap_, nullptr, may_queue ? limits_.max_queued : 0);
  if (!permit->refused()) return permit;
  const std::string queue =
      may_queue ? std::to_string(limits_.max_queued) + " are queued" : "one that a node submits cannot queue";
  throw Overloaded(plan.schema.name + " was refused: " + std::to_string(limits_.max_in_flight) +
                   " runs are in flight, and " + queue + "; try again later");
}

std::vector<std::shared_ptr<AsyncSemaphore>> Capacity::resources_of(const PlanData& plan,
                                                                    const HeldPermits& held) const {
  std::vector<std::shared_ptr<AsyncSemaphore>> semaphores;
  for (const std::string& name : plan.resources) {
    const auto refuse = [&](const std::string& why) {
      throw ResourceError(plan.schema.name + " uses the resource " + in_quotes(name) + why);
    };
    const auto found = resources_.find(name);
    if (found == resources_.end()) {
      std::vector<std::string> names;
      names.reserve(resources_.size());
      for (const auto& resource : resources_) names.push_back(resource.first);
      refuse(", which is not in RuntimeOptions::resources" + suggestion(name, names));
    }
    if (held.has(found->second.get()))
      refuse(", which the node that runs it holds, so it could wait for ever; let only one of the two use it");
    semaphores.push_back(found->second);
  }
  return semaphores;
}

}  // namespace cellflow::detail
