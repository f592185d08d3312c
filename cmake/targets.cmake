# How the project's own libraries and programs are built. None of these flags reaches a user's code.

function(cellflow_set_flags target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  # Most of a file's compile time is its headers, so files are compiled a dozen at a time.
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    if(NOT DEFINED CACHE{CMAKE_UNITY_BUILD_BATCH_SIZE})
      set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 12)
    endif()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON
      UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  if(CELLFLOW_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion
                                             -Wold-style-cast -Wnon-virtual-dtor -Werror)
    # clang 19 flags what std::stable_sort uses in libstdc++ 12.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
  endif()
  if(CELLFLOW_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${CELLFLOW_SANITIZE} -fno-sanitize-recover=all
                                             -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=${CELLFLOW_SANITIZE})
  endif()
  if(CELLFLOW_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(${target} PRIVATE -Wno-tsan) # ConcurrentQueue and oneTBB use fences
  endif()
endfunction()

# For code whose speed does not matter: optimising it would take longer than running it.
function(cellflow_compile_quickly target)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# Lets libFuzzer see which paths an input takes.
function(cellflow_count_coverage target)
  if(CELLFLOW_BUILD_FUZZERS)
    target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  endif()
endfunction()

# One library, which becomes cellflow::<export_name>. Its public headers are in include/. A private header is included
# by its path from the project's root, as in "state/encoding/text.hpp".
function(cellflow_add_library target export_name)
  add_library(${target} ${ARGN})
  add_library(cellflow::${export_name} ALIAS ${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name} POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} INSTALL_RPATH $ORIGIN)
  cellflow_set_flags(${target})
  cellflow_count_coverage(${target})
endfunction()

# A program of ours. mimalloc goes into programs and never into the libraries, where it would take over the host's
# allocator. It stays out of sanitized builds, where it hides faults from ASan and invents races for TSan.
function(cellflow_add_program target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE cellflow::cellflow)
  cellflow_set_flags(${target})
  if(CELLFLOW_SANITIZE)
    cellflow_compile_quickly(${target})
  else()
    target_link_libraries(${target} PRIVATE cellflow_allocator)
  endif()
endfunction()

# Makes page.hpp in the current binary folder, with each file as a constant of its name: page::app_js.
function(cellflow_embed_page folder)
  set(constants "")
  foreach(file ${ARGN})
    string(MAKE_C_IDENTIFIER ${file} name)
    file(READ ${folder}/${file} text)
    string(APPEND constants "constexpr const char* ${name} = R\"page(${text})page\";\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${file})
  endforeach()
  file(CONFIGURE OUTPUT page.hpp CONTENT "#pragma once\nnamespace page {\n@constants@}\n" @ONLY)
endfunction()
