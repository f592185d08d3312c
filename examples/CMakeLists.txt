cellflow_add_program(01_map 01_map.cpp)
