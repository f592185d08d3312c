cellflow_add_library(cellflow_runtime cellflow
  src/durable/held_session.cpp
  src/durable/journal.cpp
  src/durable/plan_identity.cpp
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
  src/lists.cpp
  src/node_context.cpp
  src/result.cpp
  src/runtime.cpp
  src/scheduler/activity.cpp
  src/scheduler/arena.cpp
  src/scheduler/block_run.cpp
  src/scheduler/branch.cpp
  src/scheduler/commit_wait.cpp
  src/scheduler/forked_block.cpp
  src/scheduler/inbox.cpp
  src/scheduler/lane.cpp
  src/scheduler/map.cpp
  src/scheduler/node_span.cpp
  src/scheduler/parallel_loop.cpp
  src/scheduler/place.cpp
  src/scheduler/reduce.cpp
  src/scheduler/run.cpp
  src/scheduler/sequential_loop.cpp
  src/scheduler/worker.cpp)
target_include_directories(cellflow_runtime PRIVATE ../state/src ../trace/src)
target_link_libraries(cellflow_runtime PUBLIC cellflow_trace PRIVATE TBB::tbb)
