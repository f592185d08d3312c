// The members of Lowering that all five kinds of call share.
#include <algorithm>
#include <cellflow/options.hpp>
#include <cstdlib>
#include <string>
#include <utility>

#include "runtime/requests/rate_limiter.hpp"
#include "runtime/requests/route.hpp"
#include "runtime/workflow/lowering.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool are_same_rates(const std::vector<Rate>& first, const std::vector<Rate>& second) {
  return std::ranges::equal(first, second, [](const Rate& one, const Rate& other) {
    return one.count == other.count && one.per.nanoseconds() == other.per.nanoseconds();
  });
}

// Returns one process's part of each rate. If a count is too small to divide, the time grows instead.
std::vector<Rate> part_of(std::vector<Rate> rates, std::size_t sharers) {
  for (Rate& rate : rates) {
    const auto windows = static_cast<std::int64_t>((sharers + rate.count - 1) / rate.count);
    const std::chrono::nanoseconds per = rate.per.nanoseconds();
    rate = {.count = std::max<std::uint64_t>(rate.count / sharers, 1),
            .per = std::min(per, std::chrono::nanoseconds::max() / windows) * windows};
  }
  return rates;
}

UsageTerms compile_usage(const Assignments& usage, Binder& binder) {
  UsageTerms terms;
  for (const auto& [name, expression] : usage) {
    cel::TermPointer term = binder.compile(expression, "usage." + name.text).term;
    if (name.text == "model") {
      terms.model = std::move(term);
    } else if (name.text == "prompt_tokens") {
      terms.prompt_tokens = std::move(term);
    } else if (name.text == "completion_tokens") {
      terms.completion_tokens = std::move(term);
    } else {
      terms.cost = std::move(term);
    }
  }
  return terms;
}

}  // namespace

CallLoad Lowering::load(std::size_t threads) const noexcept {
  CallLoad load;
  for (const CallWidth& width : call_widths_) {
    const std::size_t requests = width.concurrency != 0 ? width.concurrency : threads;
    if (width.holds == CallWidth::Holds::process) load.processes += requests;
    if (width.holds == CallWidth::Holds::connection) load.connections += requests;
    load.records += requests * width.batch_size;
  }
  return load;
}

void Lowering::declare_secrets(const WorkflowSpec& spec, NameScope& scope) {
  for (const auto& [name, variable, seems_forgotten] : spec.secrets) {
    scope.declare(name, "a secret").secret_variable = variable;
    if (seems_forgotten)
      warnings_.push_back(
          name.where.says("warning: nothing uses this secret; in a header it is \"${" + name.text + "}\""));
    if (!calls_->settings.reads_secrets) continue;
    const char* const value = std::getenv(variable.c_str());  // NOLINT(concurrency-mt-unsafe): nothing here sets any
    // What does not look like a variable may be the secret itself, so it is not shown.
    if (value == nullptr && std::ranges::any_of(variable, [](char letter) { return letter >= 'a'; }))
      name.where.fail("the secret " + in_quotes(name.text) +
                      " takes the name of an environment variable, and none of this name is set");
    if (value == nullptr || *value == '\0')
      name.where.fail("the secret " + in_quotes(name.text) + " needs the environment variable " + variable +
                      ", which is " + (value == nullptr ? "not set" : "empty"));
    try {
      calls_->secrets->add(name.text, variable, value);
    } catch (const Error& error) {
      name.where.fail(error.what());
    }
    if (std::string_view(value).size() < Secrets::shortest_hidden_in_answers)
      warnings_.push_back(name.where.says("warning: the secret " + in_quotes(name.text) +
                                          " is so short that it is hidden only in errors, and not in answers"));
  }
}

std::shared_ptr<RateLimiter> Lowering::named_limiter(const RateLimitSpec& limit) {
  const RateLimitSpec& first = *rate_limits_.try_emplace(limit.name.text, &limit).first->second;
  if (!are_same_rates(first.rates.requests, limit.rates.requests) ||
      !are_same_rates(first.rates.tokens, limit.rates.tokens))
    limit.name.where.fail("the rate limit " + in_quotes(limit.name.text) + " has other rates in " +
                          first.name.where.file->path + "; limits of one name are one limit, so make them equal");
  std::shared_ptr<RateLimiter>& limiter = calls_->limiters[limit.name.text];
  const std::size_t sharers = calls_->settings.sharers;
  if (!limiter) {
    limiter = std::make_shared<RateLimiter>(RateLimitOptions{.requests = part_of(limit.rates.requests, sharers),
                                                             .tokens = part_of(limit.rates.tokens, sharers)});
  }
  return limiter;
}

Lowering::SharedByCopies& Lowering::shared_by_copies(const CallOptionsSpec& options) {
  const auto [entry, is_new] = shared_.try_emplace(&options);
  SharedByCopies& shared = entry->second;
  if (is_new && options.cache) shared.in_flight = make_calls_in_flight();
  if (is_new && options.rate_limit) {
    shared.limiter = named_limiter(*options.rate_limit);
    shared.limiter_name = options.rate_limit->name.text;
  }
  return shared;
}

// `identity` is whatever the node's kind knows to decide an answer, besides the request.
void Lowering::complete_call(CallNode& node, const CallOptionsSpec& options, Binder& binder, const Value& identity) {
  has_effects_ = true;
  node.identity = to_bytes(List{current_->kind, identity, options.cache ? options.cache->version : ""});
  node.gathers = options.batch.has_value();
  if (!options.usage.empty()) node.usage = compile_usage(options.usage, binder);
  const bool counts_tokens = node.usage && (node.usage->prompt_tokens || node.usage->completion_tokens);
  if (options.rate_limit && !options.rate_limit->rates.tokens.empty() && !counts_tokens && current_->kind != "call") {
    warnings_.push_back(options.rate_limit->name.where.says("warning: the node " + in_quotes(current_->label) +
                                                            " has no tokens in \"usage\", so this limit counts none"));
  }
  if (options.cache) {
    caching_ = std::max(caching_, current_->kind == "http" ? Caching::only_http : Caching::programs);
    node.in_flight = shared_by_copies(options).in_flight;
    node.oldest_cached = options.cache->ttl.value_or(SavedCalls::any_age);
  }
  const std::string path = current_->id.substr(1);
  if (options.cache) calls_->cached_nodes.push_back(path);
  node.path_digest = digest(std::string_view(path));
  node.saved_calls = saved_calls_;
  if (record_) node.record_argument = binder.add_argument(*record_);
  node.secrets = calls_->secrets;
  node.note = calls_->settings.events.note;
  if (calls_->settings.is_counted) node.account = {calls_, &calls_->ledger[path]};
}

// A node that batches, caches or has a limiter waits in a RequestQueue, which counts only the requests that are really
// sent. Any other waits for a permit, which is cheaper. Only permits can hold records back behind retries.
Node Lowering::async_call_node(const NodeSpec& spec, const CallOptionsSpec& options, const Binder& binder,
                               AsyncCallKind kind) {
  SharedByCopies& shared = shared_by_copies(options);
  if (!std::exchange(shared.is_declared, true)) {
    const CallSettings& settings = calls_->settings;
    const CallOptionsSpec::Batch batch = options.batch.value_or(CallOptionsSpec::Batch());
    const bool is_bounded = kind.concurrency != SIZE_MAX;
    call_widths_.push_back({kind.holds, is_bounded ? kind.concurrency : Limits().blocking_threads, batch.size});
    if (options.batch || options.cache || shared.limiter) {
      shared.route = std::make_shared<const Route>(Route{.limiter = shared.limiter,
                                                         .batch_size = batch.size,
                                                         .batch_wait = batch.wait,
                                                         .concurrency = kind.concurrency,
                                                         .sends_on_pool = kind.holds == CallWidth::Holds::thread});
    }
    if (!shared.route) {
      shared.limit = ValueGraph::make_limit(kind.concurrency, settings.most_retrying);
    } else if (settings.most_retrying != SIZE_MAX) {
      const std::size_t requests = kind.concurrency != 0 ? kind.concurrency : settings.threads;
      shared.limit = ValueGraph::make_limit(is_bounded ? requests * batch.size : SIZE_MAX, settings.most_retrying);
    }
  }
  waits_ = true;
  Node node = function_node(spec, binder, async_function_of_call(std::move(kind.node), std::move(kind.start)));
  if (shared.limit) ValueGraph::set_limit(node, shared.limit);
  ValueGraph::make_asynchronous(node);
  if (shared.route) ValueGraph::set_route(node, shared.route);
  return node;
}

}  // namespace cellflow::detail
