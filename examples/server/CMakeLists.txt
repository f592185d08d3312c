if(NOT TARGET cellflow_http)
  message(FATAL_ERROR "The examples need cpp-httplib. On Debian: apt-get install libcpp-httplib-dev libssl-dev libbrotli-dev pkgconf")
endif()

# The page is compiled in, so that the program is one file.
cellflow_embed_page(page index.html app.js style.css)

cellflow_add_program(triage_server api.cpp main.cpp routes.cpp)
target_include_directories(triage_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(triage_server PRIVATE triage_workflow CLI11::CLI11 cellflow_http simdjson::simdjson)
