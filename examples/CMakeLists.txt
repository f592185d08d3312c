foreach(example 01_map 02_own_types 03_loops 04_failures 05_state)
  cellflow_add_program(${example} ${example}.cpp)
endforeach()

cellflow_add_program(census census/files.cpp census/main.cpp census/workflow.cpp)
