cellflow_add_library(cellflow_trace trace
  src/checkpoints/entry.cpp
  src/checkpoints/memory_store.cpp
  src/checkpoints/run_log.cpp
  src/checkpoints/session_log.cpp
  src/checkpoints/sqlite_store.cpp
  src/checkpoints/store.cpp
  src/format.cpp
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
target_include_directories(cellflow_trace PRIVATE ../state/src)
target_include_directories(cellflow_trace SYSTEM PRIVATE ${CELLFLOW_CONCURRENTQUEUE_DIR})
target_link_libraries(cellflow_trace PUBLIC cellflow_state PRIVATE SQLite::SQLite3 Threads::Threads)
