#include "interleaving/atomic.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace interleaving {
namespace {

constexpr std::size_t stores_remembered = 6;

bool acquires(std::memory_order order) noexcept {
  return order != std::memory_order_relaxed && order != std::memory_order_release;
}
bool releases(std::memory_order order) noexcept {
  return order != std::memory_order_relaxed && order != std::memory_order_acquire;
}

}  // namespace

bool Location::begin() noexcept {
  maybe_switch();
  if (self_ != this) {
    std::fputs("an atomic was used after its destruction\n", stderr);
    std::abort();
  }
  if (run_ != current_run()) stores_ = {{latest_}};
  run_ = current_run();
  return run_ != 0;
}

std::uint64_t Location::read(Store& store, std::memory_order order) {
  const Moment moment = now();
  if (std::ranges::count(store.seen, moment.thread, &Moment::thread) == 0) store.seen.push_back(moment);
  if (acquires(order)) own_clock().learn(store.released);
  return store.value;
}

void Location::append(std::uint64_t value, std::memory_order order, Clock released) {
  const Moment moment = now();
  if (releases(order)) released.learn(own_clock());
  if (stores_.size() == stores_remembered) stores_.erase(stores_.begin());
  stores_.push_back({value, std::move(released), {moment}, order == std::memory_order_seq_cst});
}

std::uint64_t Location::load(std::memory_order order) noexcept {
  if (!begin()) return latest_;
  const auto hides_older_ones = [&](const Store& store) {
    return (store.sequential && order == std::memory_order_seq_cst) ||
           std::ranges::any_of(store.seen, happened_before_now);
  };
  std::size_t chosen = stores_.size() - 1;
  while (chosen != 0 && !hides_older_ones(stores_[chosen]) && choose(2) == 0) --chosen;
  const std::uint64_t value = read(stores_[chosen], order);
  maybe_switch();  // before the plain accesses that it leads to
  return value;
}

void Location::store(std::uint64_t value, std::memory_order order) noexcept {
  if (begin()) append(value, order, {});
  latest_ = value;
}

std::uint64_t Location::begin_update() noexcept {
  begin();
  return latest_;
}

// It continues the release sequence of the store that it read.
void Location::finish_update(std::uint64_t value, std::memory_order order) noexcept {
  latest_ = value;
  if (run_ == 0) return;
  read(stores_.back(), order);
  append(value, order, stores_.back().released);
}

void Location::abandon_update(std::memory_order order) noexcept {
  if (run_ != 0) read(stores_.back(), order);
}

}  // namespace interleaving
