find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_library(test_support OBJECT support/child.cpp support/database.cpp support/main.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC cellflow::cellflow GTest::gmock GTest::gtest PRIVATE SQLite::SQLite3 TBB::tbb)
cellflow_set_flags(test_support)

function(cellflow_add_test target)
  add_executable(${target} ${ARGN})
  cellflow_set_flags(${target})
  gtest_discover_tests(${target} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

cellflow_add_test(cellflow_tests
  examples/triage_test.cpp
  runtime/attempt_test.cpp
  runtime/branch_test.cpp
  runtime/crash_test.cpp
  runtime/graph_test.cpp
  runtime/guest_test.cpp
  runtime/loop_test.cpp
  runtime/map_test.cpp
  runtime/memory_flow_test.cpp
  runtime/random/build.cpp
  runtime/random/generate.cpp
  runtime/random/interpret.cpp
  runtime/random_test.cpp
  runtime/resume_test.cpp
  runtime/run_state_test.cpp
  runtime/scheduling_test.cpp
  runtime/session_test.cpp
  runtime/stream_test.cpp
  runtime/submit_test.cpp
  runtime/waiting_test.cpp
  runtime/workflow_test.cpp
  state/memory_test.cpp
  state/state_test.cpp
  state/value_test.cpp
  trace/reader_test.cpp
  trace/spans_test.cpp
  trace/writer_test.cpp)
target_link_libraries(cellflow_tests PRIVATE test_support triage_workflow cellflow::workflow TBB::tbb)

target_include_directories(cellflow_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU") # g++ 12 warns falsely inside the constructor of std::stop_source
  target_compile_options(cellflow_tests PRIVATE -Wno-maybe-uninitialized)
endif()

# Apart from the rest, since it replaces operator new.
cellflow_add_test(allocation_tests runtime/allocation_test.cpp)
target_link_libraries(allocation_tests PRIVATE test_support)

# The shipped lock-free code, compiled again over an atomic type that hands control to a seeded scheduler.
set(root ${PROJECT_SOURCE_DIR})
cellflow_add_test(interleaving_tests
  interleaving/interleaving_test.cpp
  interleaving/scheduler.cpp
  ${root}/state/src/conversion.cpp
  ${root}/state/src/hazard.cpp
  ${root}/state/src/json_writer.cpp
  ${root}/state/src/map.cpp
  ${root}/state/src/slot.cpp
  ${root}/state/src/text.cpp
  ${root}/state/src/value.cpp
  ${root}/trace/src/trace_queue.cpp)
target_compile_features(interleaving_tests PRIVATE cxx_std_20)
target_compile_definitions(interleaving_tests PRIVATE CELLFLOW_ATOMIC_HEADER="interleaving/scheduler.hpp")
target_include_directories(interleaving_tests PRIVATE
  . ${root}/state/include ${root}/state/src ${root}/trace/include ${root}/trace/src ${root}/runtime/src)
target_include_directories(interleaving_tests SYSTEM PRIVATE ${CELLFLOW_CONCURRENTQUEUE_DIR})
target_link_libraries(interleaving_tests PRIVATE GTest::gtest_main)

# The instrumented libraries, with a model of the caches in place of the sanitizer, and the packaged oneTBB.
if(CELLFLOW_SANITIZE STREQUAL "thread")
  find_library(CELLFLOW_PACKAGED_TBB tbb REQUIRED)
  add_executable(sharing_tests sharing/cache_model.cpp sharing/sharing_test.cpp)
  set_source_files_properties(sharing/sharing_test.cpp PROPERTIES COMPILE_OPTIONS -fsanitize=thread)
  target_compile_features(sharing_tests PRIVATE cxx_std_20)
  target_include_directories(sharing_tests PRIVATE . $<TARGET_PROPERTY:cellflow_runtime,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(sharing_tests PRIVATE $<TARGET_FILE:cellflow_runtime> $<TARGET_FILE:cellflow_trace>
    $<TARGET_FILE:cellflow_state> ${CELLFLOW_PACKAGED_TBB} SQLite::SQLite3 GTest::gmock GTest::gtest_main)
  gtest_discover_tests(sharing_tests DISCOVERY_MODE PRE_TEST)
endif()

add_test(NAME Examples.PrintWhatTheyShould COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/outputs.sh $<TARGET_FILE_DIR:census>)
add_test(NAME Census.AgreesWithWc COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/census.sh $<TARGET_FILE:census>)

# The real executable. A test that reads the public data beside the checkout is skipped without it.
foreach(topic batch data examples expressions inputs inspect mistakes nodes processes resume)
  add_test(NAME Command.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/${topic}_test.py)
  set_tests_properties(Command.${topic} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "CELLFLOW=$<TARGET_FILE:cellflow_command>;PLUGIN=$<TARGET_FILE:words>;TRIAGE=$<TARGET_FILE:triage_demo>;SANITIZER=${CELLFLOW_SANITIZE}")
endforeach()

if(TARGET cellflow_mpi AND NOT CELLFLOW_SANITIZE STREQUAL "thread") # the packaged Open MPI is not instrumented
  add_test(NAME Command.mpi COMMAND bash ${root}/scripts/without-network.sh python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/mpi_test.py)
  set_tests_properties(Command.mpi PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "CELLFLOW=$<TARGET_FILE:cellflow_command>;SANITIZER=${CELLFLOW_SANITIZE};ASAN_OPTIONS=detect_leaks=0")
endif()

set(server_tests python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/examples/server)
if(NOT CELLFLOW_SANITIZE STREQUAL "thread") # the packaged cpp-httplib is not instrumented, and gives false reports
  add_test(NAME Server.AnswersOverHttp COMMAND ${server_tests}/http_test.py $<TARGET_FILE:triage_server>)
endif()

# These run the compiler or a browser, which a sanitizer adds nothing to.
if(NOT CELLFLOW_SANITIZE)
  add_test(NAME Server.PageWorksInChromium COMMAND ${server_tests}/page_test.py $<TARGET_FILE:triage_server>)
  add_test(NAME Command.report COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/report_test.py)
  set_tests_properties(Server.PageWorksInChromium Command.report PROPERTIES ENVIRONMENT
    "CELLFLOW=$<TARGET_FILE:cellflow_command>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support")
  add_test(NAME Graph.WrongTypesAreReadableCompileErrors
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/check.sh ${CMAKE_CXX_COMPILER} ${root})
  foreach(way find_package FetchContent)
    add_test(NAME Package.ReadmeProgramBuildsThrough.${way} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/package/consume.sh ${way} ${root})
  endforeach()
endif()
