cellflow_add_library(cellflow_runtime cellflow
  src/graph/compile.cpp
  src/graph/graph.cpp
  src/graph/graph_builder.cpp
  src/graph/ordering.cpp
  src/lists.cpp
  src/node_context.cpp
  src/result.cpp
  src/runtime.cpp
  src/scheduler/activity.cpp
  src/scheduler/arena.cpp
  src/scheduler/block_run.cpp
  src/scheduler/branch.cpp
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
