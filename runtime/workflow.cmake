# Workflow files, and the command that runs them over records.
cellflow_add_library(cellflow_workflow workflow
  calls/call.cpp
  calls/call_ledger.cpp
  calls/call_node.cpp
  calls/curl_library.cpp
  calls/event_loop.cpp
  calls/exec.cpp
  calls/guardian.cpp
  calls/http_client.cpp
  calls/http_request.cpp
  calls/http_transfer.cpp
  calls/output_parse.cpp
  calls/pending_call.cpp
  calls/process.cpp
  calls/saved_calls.cpp
  calls/secrets.cpp
  calls/spawn.cpp
  calls/supervisor.cpp
  calls/url.cpp
  calls/worker.cpp
  calls/worker_answer.cpp
  calls/worker_pool.cpp
  expression/compiler.cpp
  expression/format_function.cpp
  expression/function_kernels.cpp
  expression/kernel.cpp
  expression/lexer.cpp
  expression/list_functions.cpp
  expression/macro_kernels.cpp
  expression/macro_syntax.cpp
  expression/macro_terms.cpp
  expression/number_functions.cpp
  expression/operator_kernels.cpp
  expression/operators.cpp
  expression/optional_functions.cpp
  expression/optional_kernels.cpp
  expression/parser.cpp
  expression/pattern.cpp
  expression/regex_functions.cpp
  expression/string_functions.cpp
  expression/term.cpp
  expression/time_functions.cpp
  expression/time_operators.cpp
  records/column_types.cpp
  records/compression.cpp
  records/csv_format.cpp
  records/csv_header.cpp
  records/csv_row.cpp
  records/descriptor.cpp
  records/file_watch.cpp
  records/format_set.cpp
  records/input_chain.cpp
  records/input_files.cpp
  records/input_text.cpp
  records/json_formats.cpp
  records/json_record.cpp
  records/json_tile.cpp
  records/lookup_table.cpp
  records/output_file.cpp
  records/output_packing.cpp
  records/output_text.cpp
  records/parquet_format.cpp
  records/parquet_helper.cpp
  records/parquet_reader.cpp
  records/parquet_writer.cpp
  records/record_key.cpp
  records/record_layout.cpp
  records/record_reader.cpp
  records/unpacking.cpp
  text/characters.cpp
  text/date_format.cpp
  text/dates.cpp
  text/encoding.cpp
  text/json.cpp
  text/json_tokens.cpp
  text/text_fields.cpp
  text/time_setting.cpp
  text/time_text.cpp
  text/time_zones.cpp
  workflow/call_reader.cpp
  workflow/expression_functions.cpp
  workflow/file_keys.cpp
  workflow/file_reader.cpp
  workflow/http_reader.cpp
  workflow/input_reader.cpp
  workflow/json_schema.cpp
  workflow/lowering.cpp
  workflow/lowering_bodies.cpp
  workflow/lowering_calls.cpp
  workflow/lowering_http.cpp
  workflow/lowering_mocks.cpp
  workflow/lowering_programs.cpp
  workflow/lowering_rows.cpp
  workflow/lowering_state.cpp
  workflow/memory_spec.cpp
  workflow/name_scope.cpp
  workflow/node_reader.cpp
  workflow/record_plan.cpp
  workflow/rows_reader.cpp
  workflow/source_file.cpp
  workflow/spec.cpp
  workflow/spec_reading.cpp
  workflow/table_reader.cpp
  workflow/test_reader.cpp
  workflow/text_terms.cpp
  workflow/used_names.cpp
  workflow/workflow.cpp
  workflow/yaml_tree.cpp)
target_include_directories(cellflow_workflow PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/workflow/include>)
target_include_directories(cellflow_workflow SYSTEM PRIVATE ${CELLFLOW_XXHASH_DIR} ${CELLFLOW_CURL_DIR})
cellflow_embed_page(${CMAKE_CURRENT_SOURCE_DIR}/calls python_host.py)
target_include_directories(cellflow_workflow PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cellflow_workflow PUBLIC cellflow_runtime PRIVATE simdjson::simdjson yaml-cpp ${CELLFLOW_RE2}
  ${CELLFLOW_CCTZ} ${CELLFLOW_UTF8PROC} ${CELLFLOW_MD} ${CELLFLOW_ZSTD} Iconv::Iconv ZLIB::ZLIB ${CMAKE_DL_LIBS})

add_library(cellflow_allocator OBJECT cli/allocator.cpp)
target_compile_features(cellflow_allocator PRIVATE cxx_std_20)
target_link_libraries(cellflow_allocator PUBLIC mimalloc)
cellflow_set_flags(cellflow_allocator)

add_library(cellflow_cli OBJECT
  batch/answer_cache.cpp
  batch/batch.cpp
  batch/batch_header.cpp
  batch/batch_output.cpp
  batch/batch_plan.cpp
  batch/earlier_answers.cpp
  batch/occurrence_counter.cpp
  batch/output_block.cpp
  batch/record_result.cpp
  batch/record_runs.cpp
  batch/row_file.cpp
  batch/row_maker.cpp
  batch/row_writer.cpp
  batch/saved_answers.cpp
  batch/saved_batch.cpp
  batch/saved_log.cpp
  batch/saved_results.cpp
  cli/bench_command.cpp
  cli/clock_text.cpp
  cli/command_line.cpp
  cli/commands.cpp
  cli/completion.cpp
  cli/destinations.cpp
  cli/distinct_files.cpp
  cli/export_command.cpp
  cli/history_command.cpp
  cli/layout.cpp
  cli/man_pages.cpp
  cli/pause_commands.cpp
  cli/process_limits.cpp
  cli/prune_command.cpp
  cli/run_command.cpp
  cli/run_summary.cpp
  cli/runs_command.cpp
  cli/show_command.cpp
  cli/stats_command.cpp
  cli/test_command.cpp
  totals/accumulator.cpp
  totals/exact_sum.cpp
  totals/groups.cpp
  totals/key_index.cpp
  totals/shared_groups.cpp
  totals/total_rows.cpp)
target_include_directories(cellflow_cli PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(cellflow_cli SYSTEM PRIVATE ${CELLFLOW_XXHASH_DIR})
target_link_libraries(cellflow_cli PUBLIC cellflow_workflow simdjson::simdjson ${CELLFLOW_RE2} CLI11::CLI11 TBB::tbb ZLIB::ZLIB ${CMAKE_DL_LIBS})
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

# A program of its own, so that `cellflow` starts without cpp-httplib and the libraries that come with it.
if(TARGET httplib::httplib)
  add_library(cellflow_http STATIC http/metrics.cpp http/server.cpp)
  target_include_directories(cellflow_http PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(cellflow_http PUBLIC cellflow_runtime PRIVATE httplib::httplib)
  cellflow_set_flags(cellflow_http)
  cellflow_add_command(cellflow_serve cellflow-serve
    serve/main.cpp
    serve/run_documents.cpp
    serve/served_workflow.cpp
    serve/service.cpp)
  target_link_libraries(cellflow_serve PRIVATE cellflow_http)
endif()

# A program of its own, so that `cellflow` needs no MPI.
if(MPI_CXX_FOUND)
  cellflow_add_command(cellflow_mpi cellflow-mpi
    mpi/balancer.cpp
    mpi/batch_ends.cpp
    mpi/coordinator.cpp
    mpi/job_trace.cpp
    mpi/main.cpp
    mpi/messages.cpp
    mpi/rank.cpp
    mpi/rank_runner.cpp
    mpi/remote_calls.cpp
    mpi/running_unit.cpp
    mpi/transport.cpp)
  target_link_libraries(cellflow_mpi PRIVATE MPI::MPI_CXX)
endif()

# A program of its own, since Arrow is large and may bring a C++ library of its own. It links nothing of cellflow's.
if(CELLFLOW_PARQUET_LIBRARY AND CELLFLOW_ARROW_LIBRARY AND CELLFLOW_ARROW_INCLUDE_DIR)
  add_executable(cellflow_parquet
    parquet/answers.cpp
    parquet/appenders.cpp
    parquet/file_assembly.cpp
    parquet/given_rows.cpp
    parquet/input_file.cpp
    parquet/kept_columns.cpp
    parquet/main.cpp
    parquet/packers.cpp
    parquet/reading.cpp
    parquet/stored_chunk.cpp
    parquet/writing.cpp)
  target_compile_features(cellflow_parquet PRIVATE cxx_std_20)
  target_include_directories(cellflow_parquet PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(cellflow_parquet SYSTEM PRIVATE ${CELLFLOW_ARROW_INCLUDE_DIR})
  target_link_libraries(cellflow_parquet PRIVATE ${CELLFLOW_PARQUET_LIBRARY} ${CELLFLOW_ARROW_LIBRARY} Threads::Threads)
  # What Arrow needs of a newer C++ library is found beside it, when the program starts.
  target_link_options(cellflow_parquet PRIVATE LINKER:--allow-shlib-undefined)
  block()
    set(CELLFLOW_SANITIZE "") # Arrow is not instrumented
    cellflow_set_flags(cellflow_parquet)
  endblock()
  set_target_properties(cellflow_parquet PROPERTIES OUTPUT_NAME cellflow-parquet
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(cellflow_command cellflow_parquet)
  if(TARGET cellflow_mpi)
    add_dependencies(cellflow_mpi cellflow_parquet)
  endif()
endif()
