find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

# The page is compiled in, so that the program is one file.
cellflow_embed_page(page index.html app.js style.css)

cellflow_add_program(triage_server api.cpp http.cpp main.cpp metrics.cpp)
target_include_directories(triage_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(triage_server PRIVATE triage_workflow CLI11::CLI11 PkgConfig::httplib simdjson::simdjson)
