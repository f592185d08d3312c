# Each block of C++ in the manual becomes a file, such as graphs_2.inc, for fragments_test.cpp to include.
set(fragments ${PROJECT_BINARY_DIR}/manual)
file(GLOB pages CONFIGURE_DEPENDS ${root}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
  cmake_path(GET page STEM name)
  file(READ ${page} text)
  set(number 0)
  while(text MATCHES "```cpp\n([^`]*(`[^`]+)*)```(.*)")
    math(EXPR number "${number} + 1")
    set(block "${CMAKE_MATCH_1}")
    set(text "${CMAKE_MATCH_3}")
    file(CONFIGURE OUTPUT ${fragments}/${name}_${number}.inc CONTENT "@block@" @ONLY)
  endwhile()
endforeach()

cellflow_add_test(manual_tests fragments_test.cpp)
target_include_directories(manual_tests PRIVATE ${fragments})
target_link_libraries(manual_tests PRIVATE test_support)
target_compile_options(manual_tests PRIVATE -Wno-shadow)
cellflow_compile_quickly(manual_tests)

add_test(NAME Manual.CommandsDoWhatTheySay
         COMMAND bash ${root}/scripts/without-network.sh python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.py)
add_test(NAME Manual.CallsDoWhatTheySay COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/calls_test.py)
add_test(NAME Manual.TutorialsDoWhatTheySay COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/tutorials_test.py)
set_tests_properties(Manual.CommandsDoWhatTheySay Manual.CallsDoWhatTheySay Manual.TutorialsDoWhatTheySay PROPERTIES ENVIRONMENT
  "CELLFLOW=$<TARGET_FILE:cellflow_command>;TRIAGE=$<TARGET_FILE:triage_demo>;PYTHONPATH=${root}/tests/command")
