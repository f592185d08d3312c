#pragma once

#include <cellflow/schema.hpp>
#include <memory>
#include <string>

namespace cellflow {

namespace detail {
struct GraphAccess;
class PlanOwner;
}  // namespace detail

// A compiled graph. It is immutable and cheap to copy, outlives its Graph, and serves any number of simultaneous
// runs on any number of Runtimes.
class Plan {
 public:
  // A Plan is copied and never moved, so it is never empty.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;

  const std::string& name() const noexcept;

  // Returns what was given to Graph::set_version(), or else a digest of all that a resume compares. Throws
  // CheckpointError if the plan cannot be durable.
  std::string version() const;

  // Returns the schema that lists the variables of a run's State.
  Schema schema() const;

  // Each of these draws the plan, in the language of Graphviz or of Mermaid.
  std::string to_dot() const;
  std::string to_mermaid() const;

 private:
  friend class Graph;
  friend class Runtime;
  friend struct detail::GraphAccess;

  explicit Plan(std::shared_ptr<const detail::PlanOwner> owner) noexcept : owner_(std::move(owner)) {}

  std::shared_ptr<const detail::PlanOwner> owner_;
};

}  // namespace cellflow
