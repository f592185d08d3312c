#pragma once

#include <cellflow/runtime.hpp>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// What the project's own programs need of a Runtime beyond its public interface.
struct RuntimeAccess {
  // The store that holds the Runtime's checkpoints. A batch saves its results there too.
  static CheckpointStore& checkpoint_store(const Runtime& runtime) noexcept;

  // Makes a Runtime that has no database keep each run's spans in memory, with all that `level` would store. It must
  // be called before the first run.
  static void keep_spans_in_memory(Runtime& runtime, TraceLevel level) noexcept;
};

}  // namespace cellflow::detail
