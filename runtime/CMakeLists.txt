cellflow_add_library(cellflow_runtime cellflow
  durable/held_session.cpp
  durable/journal.cpp
  durable/plan_identity.cpp
  durable/plan_records.cpp
  durable/pruning.cpp
  durable/recorder.cpp
  durable/saved_runs.cpp
  durable/session.cpp
  durable/turns.cpp
  executor/arena.cpp
  executor/dispatcher.cpp
  executor/ready_queue.cpp
  executor/task_runner.cpp
  executor/thread_cache.cpp
  executor/thread_count.cpp
  graph/compile.cpp
  graph/graph.cpp
  graph/graph_builder.cpp
  graph/lists.cpp
  graph/memory_flow.cpp
  graph/memory_update.cpp
  graph/ordering.cpp
  graph/policies.cpp
  host/admission.cpp
  host/counters.cpp
  host/engine.cpp
  host/inputs.cpp
  host/result.cpp
  host/run.cpp
  host/run_registry.cpp
  host/runtime.cpp
  host/submission.cpp
  nodes/attempt.cpp
  nodes/attempt_task.cpp
  nodes/block_run.cpp
  nodes/branch.cpp
  nodes/commit_wait.cpp
  nodes/compound_attempts.cpp
  nodes/compound_task.cpp
  nodes/failures.cpp
  nodes/forked_block.cpp
  nodes/function_attempts.cpp
  nodes/iteration.cpp
  nodes/map.cpp
  nodes/node_context.cpp
  nodes/node_span.cpp
  nodes/parallel_loop.cpp
  nodes/reduce.cpp
  nodes/sequential_loop.cpp
  nodes/stream.cpp
  threads/async_semaphore.cpp
  threads/async_wait.cpp
  threads/blocking_pool.cpp
  threads/cpu_quota.cpp
  threads/stop_state.cpp
  threads/thread_group.cpp
  threads/thread_scope.cpp
  threads/timers.cpp)
target_link_libraries(cellflow_runtime PUBLIC cellflow_trace PRIVATE TBB::tbb)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU") # g++ 12 warns falsely inside the constructor of std::stop_source
  target_compile_options(cellflow_runtime PRIVATE -Wno-maybe-uninitialized)
endif()

if(CELLFLOW_BUILD_WORKFLOW)
  include(workflow.cmake)
endif()
