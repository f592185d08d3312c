cellflow_embed_page(inspect/page report.html report.css data.js graph.js timeline.js tables.js)

cellflow_add_library(cellflow_trace trace
  checkpoints/entry.cpp
  checkpoints/run_log.cpp
  checkpoints/run_rows.cpp
  checkpoints/session_log.cpp
  checkpoints/timer_rows.cpp
  inspect/chrome_trace.cpp
  inspect/failures.cpp
  inspect/otlp.cpp
  inspect/report.cpp
  inspect/run_stats.cpp
  inspect/span_tree.cpp
  inspect/timeline.cpp
  inspect/trace_reader.cpp
  store/checkpoint_store.cpp
  store/checksum.cpp
  store/format.cpp
  store/memory_store.cpp
  store/plan_table.cpp
  store/run_progress.cpp
  store/shared_entries.cpp
  store/span_row.cpp
  store/span_scanner.cpp
  store/span_store.cpp
  store/sqlite.cpp
  store/sqlite_rows.cpp
  store/sqlite_store.cpp
  store/stored_run.cpp
  store/writer_lock.cpp
  writer/run_trace.cpp
  writer/trace_queue.cpp
  writer/trace_writer.cpp
  writer/tracer.cpp)
target_include_directories(cellflow_trace PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(cellflow_trace SYSTEM PRIVATE ${CELLFLOW_CONCURRENTQUEUE_DIR} ${CELLFLOW_XXHASH_DIR})
target_link_libraries(cellflow_trace PUBLIC cellflow_state PRIVATE SQLite::SQLite3 Threads::Threads)
