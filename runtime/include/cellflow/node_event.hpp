#pragma once

#include <cellflow/context.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace cellflow {

// Something that has just happened to one attempt of a node. It owns what it holds, so it can be kept.
struct NodeEvent {
  enum class Kind : std::uint8_t { started, emitted, succeeded, failed, paused };

  Kind kind = Kind::started;
  std::string node{};  // the dotted path
  Context context{};
  std::uint32_t attempt = 1;

  // What was emitted, the question of a pause, or the value of a node that has succeeded. Several outputs come as
  // a list.
  Value value{};

  // Why the attempt has failed. Its kind() tells a failure from a cancel or a pause.
  std::optional<Failure> error{};
};

// Is called on the threads of the nodes, concurrently, and never after the run has ended. It holds up the node that it
// tells of. If it throws, the run is stopped and fails with that exception.
using EventCallback = std::function<void(const NodeEvent&)>;

}  // namespace cellflow
