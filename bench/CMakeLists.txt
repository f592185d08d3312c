find_package(benchmark CONFIG REQUIRED)
find_path(CELLFLOW_TASKFLOW_DIR taskflow/taskflow.hpp HINTS ${PROJECT_SOURCE_DIR}/build/peers/include)

cellflow_add_program(cellflow_bench
  batch.cpp
  cellflow_durable.cpp
  cellflow_graphs.cpp
  cellflow_requests.cpp
  cellflow_trace.cpp
  flow_graph.cpp
  fused.cpp
  inspect.cpp
  main.cpp
  programs.cpp
  ratios.cpp
  sqlite_rows.cpp
  work.cpp
  workloads.cpp)
target_link_libraries(cellflow_bench PRIVATE benchmark::benchmark SQLite::SQLite3 TBB::tbb)

target_compile_definitions(cellflow_bench PRIVATE CELLFLOW_COMMAND="$<TARGET_FILE:cellflow_command>")
add_dependencies(cellflow_bench cellflow_command)

# Taskflow is optional: without it, the table says that it was not measured.
if(CELLFLOW_TASKFLOW_DIR)
  target_sources(cellflow_bench PRIVATE taskflow.cpp)
  target_include_directories(cellflow_bench SYSTEM PRIVATE ${CELLFLOW_TASKFLOW_DIR})
  target_compile_definitions(cellflow_bench PRIVATE CELLFLOW_BENCH_TASKFLOW)
endif()
