#include "runtime/calls/call_ledger.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace cellflow::detail {
namespace {

// Tokens are never below zero. A server may report any number of them, so the sum stops at the largest.
void add_tokens(std::optional<std::int64_t>& sum, const std::optional<std::int64_t>& more) {
  if (more) sum = sum.value_or(0) + std::min(*more, INT64_MAX - sum.value_or(0));
}

}  // namespace

void add_usage(Usage& sum, const Usage& more) {
  if (!more.model.empty()) sum.model = more.model;
  add_tokens(sum.prompt_tokens, more.prompt_tokens);
  add_tokens(sum.completion_tokens, more.completion_tokens);
  if (more.cost) sum.cost = sum.cost.value_or(0) + *more.cost;
}

void CallAccount::count_usage(const Usage& usage) {
  const std::lock_guard lock(mutex_);
  add_usage(usage_, usage);
}

void CallAccount::add(const CallCounts& counts) {
  made_.fetch_add(counts.made, std::memory_order_relaxed);          // Relaxed: see count_request().
  requests_.fetch_add(counts.requests, std::memory_order_relaxed);  // Relaxed: the same.
  failed_.fetch_add(counts.failed, std::memory_order_relaxed);      // Relaxed: the same.
  resumed_.fetch_add(counts.resumed, std::memory_order_relaxed);    // Relaxed: the same.
  cached_.fetch_add(counts.cached, std::memory_order_relaxed);      // Relaxed: the same.
  count_usage(counts.usage);
}

CallCounts CallAccount::counts() const {
  const std::lock_guard lock(mutex_);
  return {.made = made_.load(std::memory_order_relaxed),          // Relaxed: see count_request().
          .requests = requests_.load(std::memory_order_relaxed),  // Relaxed: the same.
          .failed = failed_.load(std::memory_order_relaxed),      // Relaxed: the same.
          .resumed = resumed_.load(std::memory_order_relaxed),    // Relaxed: the same.
          .cached = cached_.load(std::memory_order_relaxed),      // Relaxed: the same.
          .usage = usage_};
}

CallCounts CallAccount::take() {
  const std::lock_guard lock(mutex_);
  return {.made = made_.exchange(0, std::memory_order_relaxed),          // Relaxed: see count_request().
          .requests = requests_.exchange(0, std::memory_order_relaxed),  // Relaxed: the same.
          .failed = failed_.exchange(0, std::memory_order_relaxed),      // Relaxed: the same.
          .resumed = resumed_.exchange(0, std::memory_order_relaxed),    // Relaxed: the same.
          .cached = cached_.exchange(0, std::memory_order_relaxed),      // Relaxed: the same.
          .usage = std::exchange(usage_, {})};
}

}  // namespace cellflow::detail
