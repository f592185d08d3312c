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

cellflow_add_program(cellflow_command
  batch/batch.cpp
  batch/batch_plan.cpp
  batch/csv_format.cpp
  batch/csv_header.cpp
  batch/csv_output.cpp
  batch/csv_row.cpp
  batch/input_text.cpp
  batch/json_formats.cpp
  batch/output_file.cpp
  batch/record_reader.cpp
  batch/saved_batch.cpp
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
  cli/main.cpp
  cli/run_command.cpp)
target_include_directories(cellflow_command PRIVATE ${private_headers})
target_compile_definitions(cellflow_command PRIVATE CELLFLOW_VERSION="${PROJECT_VERSION}")
target_link_libraries(cellflow_command PRIVATE cellflow_workflow CLI11::CLI11 TBB::tbb ZLIB::ZLIB ${CMAKE_DL_LIBS})
# Plugins use the program's own copy of the library.
set_target_properties(cellflow_command PROPERTIES OUTPUT_NAME cellflow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  ENABLE_EXPORTS ON INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
