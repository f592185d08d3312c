# The shipped libraries, compiled again over the atomic type, the queue, the arena and the threads that are in this folder.
add_library(interleaved INTERFACE)
target_compile_features(interleaved INTERFACE cxx_std_20)
target_compile_definitions(interleaved INTERFACE CELLFLOW_ATOMIC_HEADER="interleaving/atomic.hpp")
target_include_directories(interleaved INTERFACE . .. $<TARGET_PROPERTY:cellflow_runtime,INCLUDE_DIRECTORIES>)
target_include_directories(interleaved SYSTEM INTERFACE ${CELLFLOW_XXHASH_DIR})
target_link_libraries(interleaved INTERFACE SQLite::SQLite3 Threads::Threads)

cellflow_add_test(interleaving_tests
  atomic.cpp cell_test.cpp flush_test.cpp quarantine.cpp run_test.cpp scheduler.cpp seeded_arena.cpp seeded_threads.cpp
  submit_test.cpp wake_test.cpp)
target_link_libraries(interleaving_tests PRIVATE GTest::gtest_main)
cellflow_compile_quickly(interleaving_tests)

foreach(layer runtime trace state)
  get_target_property(sources cellflow_${layer} SOURCES)
  list(FILTER sources EXCLUDE REGEX "/(arena|futex|thread_count|thread_group|chrome_trace|otlp|report|run_stats|span_tree|timeline|trace_reader)\\.cpp")
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/${layer}/)
  add_library(interleaved_${layer} STATIC ${sources})
  set_target_properties(interleaved_${layer} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(interleaved_${layer} PUBLIC interleaved)
  cellflow_compile_quickly(interleaved_${layer})
  target_link_libraries(interleaving_tests PRIVATE interleaved_${layer})
endforeach()
