cellflow_embed_page(src/inspect/page report.html report.css data.js graph.js timeline.js tables.js)

cellflow_add_library(cellflow_trace trace
  src/checkpoints/entry.cpp
  src/checkpoints/memory_store.cpp
  src/checkpoints/run_log.cpp
  src/checkpoints/session_log.cpp
  src/checkpoints/sqlite_rows.cpp
  src/checkpoints/sqlite_store.cpp
  src/checkpoints/store.cpp
  src/checksum.cpp
  src/format.cpp
  src/inspect/chrome_trace.cpp
  src/inspect/failures.cpp
  src/inspect/otlp.cpp
  src/inspect/report.cpp
  src/inspect/run_stats.cpp
  src/inspect/span_scanner.cpp
  src/inspect/span_tree.cpp
  src/inspect/stored_run.cpp
  src/inspect/timeline.cpp
  src/inspect/trace_reader.cpp
  src/plan_table.cpp
  src/run_progress.cpp
  src/run_trace.cpp
  src/span_row.cpp
  src/span_store.cpp
  src/sqlite.cpp
  src/trace_queue.cpp
  src/trace_writer.cpp
  src/tracer.cpp
  src/writer_lock.cpp)
target_include_directories(cellflow_trace PRIVATE ../state/src ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(cellflow_trace SYSTEM PRIVATE ${CELLFLOW_CONCURRENTQUEUE_DIR} ${CELLFLOW_XXHASH_DIR})
target_link_libraries(cellflow_trace PUBLIC cellflow_state PRIVATE SQLite::SQLite3 Threads::Threads)
