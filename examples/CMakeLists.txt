foreach(example 01_map 02_own_types 03_loops 04_failures 05_state 06_resume 07_pause 08_agent)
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
