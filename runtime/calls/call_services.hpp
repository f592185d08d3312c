#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runtime/calls/call_events.hpp"
#include "runtime/calls/call_ledger.hpp"
#include "runtime/calls/secrets.hpp"
#include "runtime/calls/supervisor.hpp"

namespace cellflow::detail {

class RateLimiter;

// How the call nodes of a workflow are run.
struct CallSettings {
  CallEvents events{};
  bool is_counted = false;    // whether anything reads the CallLedger
  bool reads_secrets = true;  // false for a workflow that is only checked or drawn
  std::size_t sharers = 1;    // how many processes run the workflow, each with an equal part of every rate limit

  // See ValueGraph::make_limit(). If it is set, `threads` must be that of the run.
  std::size_t most_retrying = SIZE_MAX;
  std::size_t threads = 1;
};

// What the call nodes of one compiled workflow share. Compiling fills it in, and no entry is added afterwards.
struct CallServices {
  explicit CallServices(CallSettings given) : settings(std::move(given)) {}

  const CallSettings settings;
  const std::shared_ptr<Secrets> secrets = std::make_shared<Secrets>();
  CallLedger ledger;
  std::vector<std::string> cached_nodes;  // as the ledger names them

  // A limiter has the name of its entry in `rate_limits`, or else a dot and the path of its http node.
  std::map<std::string, std::shared_ptr<RateLimiter>> limiters;

  Supervisor supervisor{settings.events, secrets};
};

}  // namespace cellflow::detail
