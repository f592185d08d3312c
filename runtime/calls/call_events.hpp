#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace cellflow::detail {

// A fault of the programs as a whole, for which no single record is to blame.
struct CallFault {
  std::string message;
  std::string distrusted_source{};  // if it is not empty, the answers that this source has given may be wrong
};

// How calls tell their host of things that are no part of a node's result. Any thread may call these.
struct CallEvents {
  std::function<void(const std::string& text)> note = [](const std::string& /*text*/) {};

  // Is called before any node fails because of the fault. A host that stops the run here sees those nodes cancelled.
  std::function<void(const CallFault& fault)> fault = [](const CallFault& /*fault*/) {};

  // A server has asked for a pause, and the RateLimiter with this name has begun it.
  std::function<void(const std::string& limit, std::chrono::seconds time)> pause = [](const std::string& /*limit*/,
                                                                                      std::chrono::seconds /*time*/) {};
};

}  // namespace cellflow::detail
