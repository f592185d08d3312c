cellflow_add_library(cellflow_state state
  src/context.cpp
  src/conversion.cpp
  src/failure.cpp
  src/hazard.cpp
  src/json_writer.cpp
  src/labels.cpp
  src/map.cpp
  src/schema.cpp
  src/show.cpp
  src/slot.cpp
  src/span_log.cpp
  src/state.cpp
  src/state_core.cpp
  src/text.cpp
  src/value.cpp)
