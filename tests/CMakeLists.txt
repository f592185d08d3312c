find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
set(root ${PROJECT_SOURCE_DIR})

add_library(test_support OBJECT faults/disk.cpp support/child.cpp support/database.cpp support/main.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC cellflow::cellflow GTest::gmock GTest::gtest PRIVATE SQLite::SQLite3 TBB::tbb)
cellflow_set_flags(test_support)
cellflow_compile_quickly(test_support)
if(CELLFLOW_SANITIZE)
  target_compile_definitions(test_support PUBLIC CELLFLOW_SANITIZED)
endif()

function(cellflow_add_test target)
  add_executable(${target} ${ARGN})
  cellflow_set_flags(${target})
  gtest_discover_tests(${target} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

add_library(model OBJECT runtime/random/build.cpp runtime/random/generate.cpp runtime/random/interpret.cpp)
target_link_libraries(model PUBLIC test_support)
cellflow_set_flags(model)

# Apart from the rest, since they can be made to run for long, and so are optimised.
cellflow_add_test(long_tests faults/soak_test.cpp runtime/random_test.cpp)
target_link_libraries(long_tests PRIVATE model test_support)

cellflow_add_test(cellflow_tests
  compatibility/format_1_test.cpp
  compatibility/format_2_test.cpp
  examples/triage_test.cpp
  faults/store_test.cpp
  runtime/attempt_test.cpp
  runtime/branch_test.cpp
  runtime/call_test.cpp
  runtime/crash_test.cpp
  runtime/event_test.cpp
  runtime/fork_test.cpp
  runtime/graph_test.cpp
  runtime/guest_test.cpp
  runtime/loop_test.cpp
  runtime/map_test.cpp
  runtime/memory_flow_test.cpp
  runtime/nesting_test.cpp
  runtime/plan_view_test.cpp
  runtime/quick_clock_test.cpp
  runtime/race_test.cpp
  runtime/recovery_test.cpp
  runtime/request_test.cpp
  runtime/resume_test.cpp
  runtime/run_state_test.cpp
  runtime/scheduling_test.cpp
  runtime/session_test.cpp
  runtime/shared_commit_test.cpp
  runtime/sleep_test.cpp
  runtime/stage_test.cpp
  runtime/stream_test.cpp
  runtime/submit_test.cpp
  runtime/take_test.cpp
  runtime/tile_test.cpp
  runtime/version_test.cpp
  runtime/waiting_test.cpp
  runtime/workflow_call_test.cpp
  runtime/workflow_test.cpp
  state/state_test.cpp
  trace/reader_test.cpp
  trace/spans_test.cpp
  trace/writer_test.cpp)
if(NOT CELLFLOW_SANITIZE STREQUAL "thread") # these have one thread
  target_sources(cellflow_tests PRIVATE state/memory_test.cpp state/value_test.cpp)
endif()
target_link_libraries(cellflow_tests PRIVATE model test_support triage_workflow cellflow::workflow TBB::tbb)
target_include_directories(cellflow_tests PRIVATE ${root})
target_compile_definitions(cellflow_tests PRIVATE CELLFLOW_COMPATIBILITY="${CMAKE_CURRENT_SOURCE_DIR}/compatibility")
cellflow_compile_quickly(cellflow_tests)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU") # g++ 12 warns falsely inside the constructor of std::stop_source
  target_compile_options(test_support PUBLIC -Wno-maybe-uninitialized)
endif()

# Apart from the rest, since it replaces operator new and pthread_mutex_lock().
cellflow_add_test(allocation_tests
  faults/allocator.cpp
  faults/exceptions_test.cpp
  faults/mutexes.cpp
  runtime/allocation_test.cpp
  runtime/mutex_test.cpp)
target_link_libraries(allocation_tests PRIVATE test_support TBB::tbb ${CMAKE_DL_LIBS})
cellflow_compile_quickly(allocation_tests)
set_source_files_properties(faults/allocator.cpp faults/mutexes.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(fuzz)

# They have checks of their own for races and for freed memory.
if(NOT CELLFLOW_SANITIZE)
  add_subdirectory(interleaving)
endif()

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
else() # for clang-tidy
  add_library(sharing_sources OBJECT EXCLUDE_FROM_ALL sharing/cache_model.cpp sharing/sharing_test.cpp)
  target_link_libraries(sharing_sources PRIVATE test_support)
  cellflow_set_flags(sharing_sources)
endif()

add_test(NAME Examples.PrintWhatTheyShould COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/outputs.sh $<TARGET_FILE_DIR:census>)
add_test(NAME Census.AgreesWithWc COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/examples/census.sh $<TARGET_FILE:census>)

# The real executable. A test that reads the public data beside the checkout is skipped without it.
set(topics batch effects examples faults http inputs many_files nodes parquet paying processes python results resume secrets sessions tiles)
if(NOT CELLFLOW_SANITIZE STREQUAL "thread") # these use threads only as the others do
  list(APPEND topics data expressions figures flow_tests inspect memory mistakes reading tables writing)
endif()
foreach(topic ${topics})
  add_test(NAME Command.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/${topic}_test.py)
  set_tests_properties(Command.${topic} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "CELLFLOW=$<TARGET_FILE:cellflow_command>;PLUGIN=$<TARGET_FILE:words>;TRIAGE=$<TARGET_FILE:triage_demo>;SANITIZER=${CELLFLOW_SANITIZE}")
endforeach()

foreach(topic command command_0_2 record_keys)
  add_test(NAME Compatibility.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/compatibility/${topic}_test.py)
  set_tests_properties(Compatibility.${topic} PROPERTIES ENVIRONMENT
    "CELLFLOW=$<TARGET_FILE:cellflow_command>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/command;SANITIZER=${CELLFLOW_SANITIZE}")
endforeach()

if(NOT CELLFLOW_SANITIZE) # a sanitizer cannot start under `ulimit -v`, and changes the use of memory and time
  add_test(NAME Command.limits COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/limits_test.py)
  add_test(NAME Command.scale COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/scale_test.py)
  set_tests_properties(Command.limits Command.scale PROPERTIES ENVIRONMENT CELLFLOW=$<TARGET_FILE:cellflow_command>)
endif()

if(TARGET cellflow_mpi AND CELLFLOW_SANITIZE STREQUAL "thread") # the packaged Open MPI is not instrumented
  set_target_properties(cellflow_mpi PROPERTIES EXCLUDE_FROM_ALL ON)
elseif(TARGET cellflow_mpi)
  add_test(NAME Command.mpi COMMAND bash ${root}/scripts/without-network.sh python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/mpi_test.py)
  add_test(NAME Command.mpi_calls COMMAND bash ${root}/scripts/without-network.sh python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/mpi_calls_test.py)
  set_tests_properties(Command.mpi Command.mpi_calls PROPERTIES COST 500 SKIP_RETURN_CODE 77 ENVIRONMENT
    "CELLFLOW=$<TARGET_FILE:cellflow_command>;SANITIZER=${CELLFLOW_SANITIZE};ASAN_OPTIONS=detect_leaks=0")
endif()

set(server_tests python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/examples/server)
if(CELLFLOW_SANITIZE STREQUAL "thread") # the packaged cpp-httplib is not instrumented, and gives false reports
  set_target_properties(triage_server cellflow_serve cellflow_http PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  foreach(topic serve serve_faults)
    add_test(NAME Command.${topic} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/${topic}_test.py)
    set_tests_properties(Command.${topic} PROPERTIES ENVIRONMENT "CELLFLOW=$<TARGET_FILE:cellflow_command>;SANITIZER=${CELLFLOW_SANITIZE}")
  endforeach()
  add_test(NAME Server.AnswersOverHttp COMMAND ${server_tests}/http_test.py $<TARGET_FILE:triage_server>)
endif()

# These run the compiler or a browser, which a sanitizer adds nothing to.
if(NOT CELLFLOW_SANITIZE)
  add_test(NAME Server.PageWorksInChromium COMMAND ${server_tests}/page_test.py $<TARGET_FILE:triage_server>)
  add_test(NAME Command.report COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/command/report_test.py)
  set_tests_properties(Server.PageWorksInChromium Command.report PROPERTIES ENVIRONMENT
    "CELLFLOW=$<TARGET_FILE:cellflow_command>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support")
  find_program(CELLFLOW_SYSTEM_PYTHON python3 HINTS /usr/bin REQUIRED)
  add_test(NAME Command.tools COMMAND ${CELLFLOW_SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/command/tools_test.py)
  set_tests_properties(Command.tools PROPERTIES ENVIRONMENT CELLFLOW=$<TARGET_FILE:cellflow_command>)
  add_test(NAME Graph.WrongTypesAreReadableCompileErrors
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/check.sh ${CMAKE_CXX_COMPILER} ${root})
  add_test(NAME Package.BuildsInstalledAndThroughFetchContent COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/package/consume.sh ${root})
  set_tests_properties(Package.BuildsInstalledAndThroughFetchContent PROPERTIES COST 1000 TIMEOUT 1200) # so that it starts first
  add_test(NAME Lint.ChecksCanFail COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/lint/checks_test.py ${CMAKE_CXX_COMPILER})
  add_subdirectory(manual)

  # The package's test builds and runs them; this is for clang-tidy.
  add_library(consumer OBJECT EXCLUDE_FROM_ALL compatibility/consumer.cpp compatibility/consumer_0_2.cpp)
  target_link_libraries(consumer PRIVATE cellflow::workflow)
  cellflow_set_flags(consumer)
  set_source_files_properties(compatibility/consumer_0_2.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # each has a main()
endif()
