# Without a fuzzer to link it into, it is still there for clang-tidy.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL targets.cpp)
target_link_libraries(fuzz_targets PUBLIC cellflow_cli)
cellflow_set_flags(fuzz_targets)
cellflow_compile_quickly(fuzz_targets)

if(CELLFLOW_BUILD_FUZZERS)
  add_executable(fuzzer $<TARGET_OBJECTS:cellflow_cli>)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,${CELLFLOW_SANITIZE})
  foreach(target checkpoint context date expression records workflow)
    add_test(NAME Fuzz.${target} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.sh $<TARGET_FILE:fuzzer> ${target} 4)
  endforeach()
endif()
