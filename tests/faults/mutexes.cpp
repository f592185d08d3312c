#include "faults/mutexes.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

namespace {

using Lock = int (*)(pthread_mutex_t*);

struct Counter {
  std::atomic<long> calls = 0;
  std::atomic<Lock> real = nullptr;
};

// It is initialised as a constant, since the guard of any other static may itself lock a mutex.
Counter& counter() noexcept {
  static constinit Counter only;
  return only;
}

}  // namespace

long support::locked_mutexes() noexcept { return counter().calls; }

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  if (counter().real == nullptr) counter().real = reinterpret_cast<Lock>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++counter().calls;
  return counter().real.load()(mutex);
}
