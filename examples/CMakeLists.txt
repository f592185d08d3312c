foreach(example 01_map 02_own_types 03_loops 04_failures 05_state 06_resume 07_pause 08_agent
                09_call 10_take 11_pipeline 12_race 13_events)
  cellflow_add_program(${example} ${example}.cpp)
endforeach()

cellflow_add_program(census census/files.cpp census/main.cpp census/workflow.cpp)

add_library(triage_workflow STATIC triage/workflow.cpp)
target_include_directories(triage_workflow PUBLIC .)
target_link_libraries(triage_workflow PUBLIC cellflow::cellflow)
cellflow_set_flags(triage_workflow)

cellflow_add_program(triage_demo triage/main.cpp)
target_link_libraries(triage_demo PRIVATE triage_workflow)

add_subdirectory(server)

# A plugin takes only the headers, and uses the copy of the library that is in the command.
add_library(words MODULE workflows/plugin/words.cpp)
target_include_directories(words PRIVATE $<TARGET_PROPERTY:cellflow_workflow,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_features(words PRIVATE cxx_std_20)
set_target_properties(words PROPERTIES PREFIX "")
cellflow_set_flags(words)
