#include "runtime/threads/thread_stack.hpp"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace cellflow::detail {
namespace {

struct StackExtent {
  std::uintptr_t lowest = 0;
  std::size_t size = 0;
};

StackExtent stack_of_this_thread() noexcept {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {.lowest = std::bit_cast<std::uintptr_t>(lowest), .size = size};
}

}  // namespace

bool is_stack_nearly_full() noexcept {
  constexpr std::size_t enough = std::size_t{256} * 1024;
  static thread_local const StackExtent stack = stack_of_this_thread();
  const auto here = std::bit_cast<std::uintptr_t>(__builtin_frame_address(0));
  return here >= stack.lowest && here - stack.lowest < std::min(enough, stack.size / 4);
}

}  // namespace cellflow::detail
