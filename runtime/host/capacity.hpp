#pragma once

#include <cellflow/options.hpp>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/plan_data.hpp"
#include "runtime/threads/async_semaphore.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

// The limits that a Runtime's user has set: the cap on runs in flight, and the named resources.
//
// Threads: any number.
class Capacity {
 public:
  // Throws Error for limits that make no sense.
  explicit Capacity(const RuntimeOptions& options);

  // Null if any number of runs may be in flight.
  const std::shared_ptr<AsyncSemaphore>& cap() const noexcept { return cap_; }

  // Asks for a permit under the cap, which must exist. The Permit is held or queued; if neither is possible, this
  // throws Overloaded.
  std::unique_ptr<Permit> request_permit(const PlanData& plan, bool may_queue) const;

  // Returns the semaphores of the plan's resources, in the plan's order. Throws ResourceError if the Runtime lacks one,
  // or if it is among those that are `held` already.
  std::vector<std::shared_ptr<AsyncSemaphore>> resources_of(const PlanData& plan, const HeldPermits& held) const;

 private:
  Limits limits_;
  std::shared_ptr<AsyncSemaphore> cap_;
  std::map<std::string, std::shared_ptr<AsyncSemaphore>> resources_;
};

}  // namespace cellflow::detail
