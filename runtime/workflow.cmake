# Workflow files, and the command that runs them over records.
set(private_headers . src ../state/src ../trace/src)

cellflow_add_library(cellflow_workflow workflow
  expression/compiler.cpp
  expression/lexer.cpp
  expression/list_functions.cpp
  expression/number_functions.cpp
  expression/operators.cpp
  expression/parser.cpp
  expression/pattern.cpp
  expression/string_functions.cpp
  expression/term.cpp
  workflow/cells.cpp
  workflow/dates.cpp
  workflow/descriptor.cpp
  workflow/encoding.cpp
  workflow/exec.cpp
  workflow/fields.cpp
  workflow/json.cpp
  workflow/lowering.cpp
  workflow/lowering_bodies.cpp
  workflow/lowering_effects.cpp
  workflow/name_scope.cpp
  workflow/process.cpp
  workflow/source_file.cpp
  workflow/spec.cpp
  workflow/spec_reading.cpp
  workflow/worker_pool.cpp
  workflow/workflow.cpp
  workflow/yaml_tree.cpp)
target_include_directories(cellflow_workflow
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/workflow/include>
  PRIVATE ${private_headers})
target_link_libraries(cellflow_workflow PUBLIC cellflow_runtime PRIVATE simdjson::simdjson yaml-cpp ${CELLFLOW_RE2})

add_library(cellflow_allocator OBJECT cli/allocator.cpp)
target_compile_features(cellflow_allocator PRIVATE cxx_std_20)
target_link_libraries(cellflow_allocator PUBLIC mimalloc)
cellflow_set_flags(cellflow_allocator)

add_library(cellflow_cli OBJECT
  batch/batch.cpp
  batch/batch_plan.cpp
  batch/csv_format.cpp
  batch/csv_header.cpp
  batch/csv_output.cpp
  batch/csv_row.cpp
  batch/input_text.cpp
  batch/json_formats.cpp
  batch/json_output.cpp
  batch/output_file.cpp
  batch/record_key.cpp
  batch/record_reader.cpp
  batch/saved_batch.cpp
  cli/bench_command.cpp
  cli/command_line.cpp
  cli/commands.cpp
  cli/diagram.cpp
  cli/distinct_files.cpp
  cli/inspect/clock_text.cpp
  cli/inspect/export.cpp
  cli/inspect/history.cpp
  cli/inspect/prune.cpp
  cli/inspect/runs.cpp
  cli/inspect/show.cpp
  cli/inspect/stats.cpp
  cli/layout.cpp
  cli/process_limits.cpp
  cli/run_command.cpp)
target_include_directories(cellflow_cli PUBLIC ${private_headers})
target_link_libraries(cellflow_cli PUBLIC cellflow_workflow CLI11::CLI11 TBB::tbb ZLIB::ZLIB ${CMAKE_DL_LIBS})
cellflow_set_flags(cellflow_cli)
cellflow_count_coverage(cellflow_cli)

if(CELLFLOW_SANITIZE) # CLI11 is slow to compile, and its speed does not matter
  set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

function(cellflow_add_command target name)
  cellflow_add_program(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE cellflow_cli)
  # Plugins use the program's own copy of the library.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
    ENABLE_EXPORTS ON INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
endfunction()

cellflow_add_command(cellflow_command cellflow cli/main.cpp)

# A program of its own, so that `cellflow` needs no MPI.
if(MPI_CXX_FOUND)
  cellflow_add_command(cellflow_mpi cellflow-mpi
    mpi/batch_ends.cpp
    mpi/coordinator.cpp
    mpi/dealer.cpp
    mpi/executor.cpp
    mpi/job_trace.cpp
    mpi/main.cpp
    mpi/messages.cpp
    mpi/post.cpp
    mpi/rank.cpp)
  target_link_libraries(cellflow_mpi PRIVATE MPI::MPI_CXX)
endif()
