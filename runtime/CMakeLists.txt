cellflow_add_library(cellflow_runtime cellflow
  src/durable/held_session.cpp
  src/durable/journal.cpp
  src/durable/plan_identity.cpp
  src/durable/plan_records.cpp
  src/durable/pruning.cpp
  src/durable/recorder.cpp
  src/durable/saved_runs.cpp
  src/durable/session.cpp
  src/durable/turns.cpp
  src/graph/compile.cpp
  src/graph/graph.cpp
  src/graph/graph_builder.cpp
  src/graph/memory_flow.cpp
  src/graph/memory_update.cpp
  src/graph/ordering.cpp
  src/graph/policies.cpp
  src/host/counters.cpp
  src/host/cpu_quota.cpp
  src/host/intake.cpp
  src/host/launch.cpp
  src/host/submission.cpp
  src/lists.cpp
  src/node_context.cpp
  src/result.cpp
  src/runtime.cpp
  src/scheduler/activity.cpp
  src/scheduler/arena.cpp
  src/scheduler/attempt.cpp
  src/scheduler/block_run.cpp
  src/scheduler/branch.cpp
  src/scheduler/call_guard.cpp
  src/scheduler/commit_wait.cpp
  src/scheduler/compound_guard.cpp
  src/scheduler/dispatcher.cpp
  src/scheduler/engine.cpp
  src/scheduler/failures.cpp
  src/scheduler/forked_block.cpp
  src/scheduler/guard.cpp
  src/scheduler/inbox.cpp
  src/scheduler/inputs.cpp
  src/scheduler/lane.cpp
  src/scheduler/map.cpp
  src/scheduler/node_span.cpp
  src/scheduler/parallel_loop.cpp
  src/scheduler/place.cpp
  src/scheduler/reduce.cpp
  src/scheduler/run.cpp
  src/scheduler/sequential_loop.cpp
  src/scheduler/stream.cpp
  src/scheduler/worker.cpp
  src/waiting/blocking_pool.cpp
  src/waiting/crew.cpp
  src/waiting/duty.cpp
  src/waiting/gate.cpp
  src/waiting/halt.cpp
  src/waiting/sleeper.cpp
  src/waiting/timers.cpp)
target_include_directories(cellflow_runtime PRIVATE ../state/src ../trace/src)
target_link_libraries(cellflow_runtime PUBLIC cellflow_trace PRIVATE TBB::tbb)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU") # g++ 12 warns falsely inside the constructor of std::stop_source
  target_compile_options(cellflow_runtime PRIVATE -Wno-maybe-uninitialized)
endif()

if(CELLFLOW_BUILD_WORKFLOW)
  include(workflow.cmake)
endif()
