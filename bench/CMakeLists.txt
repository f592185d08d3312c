find_package(benchmark CONFIG REQUIRED)
find_path(CELLFLOW_TASKFLOW_DIR taskflow/taskflow.hpp HINTS ${PROJECT_SOURCE_DIR}/build/peers/include)

cellflow_add_program(cellflow_bench
  batch.cpp
  calls.cpp
  catalogue.cpp
  cellflow_durable.cpp
  cellflow_graphs.cpp
  cellflow_requests.cpp
  cellflow_trace.cpp
  cells.cpp
  composition.cpp
  dag.cpp
  data_work.cpp
  flow_graph.cpp
  fused.cpp
  inspect.cpp
  loops.cpp
  main.cpp
  plots.cpp
  programs.cpp
  shape_runs.cpp
  shapes.cpp
  slow_service.cpp
  sqlite_rows.cpp
  tables.cpp
  work.cpp
  workloads.cpp)
target_link_libraries(cellflow_bench PRIVATE benchmark::benchmark SQLite::SQLite3 TBB::tbb)

# Apart, so that what the compiler inlines for one contender does not depend on another.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set_target_properties(cellflow_bench PROPERTIES UNITY_BUILD OFF)
endif()

add_library(probe OBJECT allocator_probe.cpp)
target_link_libraries(probe PUBLIC cellflow::cellflow)
cellflow_set_flags(probe)
cellflow_add_program(allocator_probe $<TARGET_OBJECTS:probe>)
add_executable(allocator_probe_without_mimalloc)
target_link_libraries(allocator_probe_without_mimalloc PRIVATE probe)

target_compile_definitions(cellflow_bench PRIVATE
  CELLFLOW_COMMAND="$<TARGET_FILE:cellflow_command>" CELLFLOW_PROBE="$<TARGET_FILE:allocator_probe>")
add_dependencies(cellflow_bench cellflow_command allocator_probe allocator_probe_without_mimalloc)
if(TARGET cellflow_mpi)
  add_dependencies(cellflow_bench cellflow_mpi)
endif()

# These peers are optional: without one, the table says that it was not measured.
find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_sources(cellflow_bench PRIVATE openmp.cpp)
  target_link_libraries(cellflow_bench PRIVATE OpenMP::OpenMP_CXX)
  target_compile_definitions(cellflow_bench PRIVATE CELLFLOW_BENCH_OPENMP)
endif()
if(CELLFLOW_TASKFLOW_DIR)
  target_sources(cellflow_bench PRIVATE taskflow.cpp)
  target_include_directories(cellflow_bench SYSTEM PRIVATE ${CELLFLOW_TASKFLOW_DIR})
  target_compile_definitions(cellflow_bench PRIVATE CELLFLOW_BENCH_TASKFLOW)
endif()
