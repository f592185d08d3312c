# The libraries' dependencies. All come from the system; nothing is downloaded.
find_package(Threads REQUIRED)
find_package(TBB 2021.8 CONFIG QUIET)
find_package(SQLite3 3.38 QUIET)
find_path(CELLFLOW_CONCURRENTQUEUE_DIR concurrentqueue.h PATH_SUFFIXES concurrentqueue concurrentqueue/moodycamel moodycamel)
find_path(CELLFLOW_XXHASH_DIR xxhash.h)

set(missing "")
if(NOT TBB_FOUND)
  string(APPEND missing " libtbb-dev")
endif()
if(NOT SQLite3_FOUND)
  string(APPEND missing " libsqlite3-dev")
endif()
if(NOT CELLFLOW_CONCURRENTQUEUE_DIR)
  string(APPEND missing " libconcurrentqueue-dev")
endif()
if(NOT CELLFLOW_XXHASH_DIR)
  string(APPEND missing " libxxhash-dev")
endif()
if(missing)
  message(FATAL_ERROR "cellflow needs oneTBB 2021.8, SQLite 3.38, xxHash 0.8 and ConcurrentQueue, or later versions. "
                      "On Debian: apt-get install${missing}")
endif()

if(CELLFLOW_BUILD_WORKFLOW)
  foreach(package simdjson yaml-cpp CLI11 mimalloc)
    find_package(${package} CONFIG QUIET)
  endforeach()
  find_package(ZLIB QUIET)
  find_package(Iconv REQUIRED)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
  find_package(PkgConfig QUIET)
  if(PkgConfig_FOUND)
    pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib) # optional: only `cellflow serve` and the examples need it
  endif()
  find_library(CELLFLOW_RE2 re2)
  find_library(CELLFLOW_CCTZ cctz)
  find_library(CELLFLOW_UTF8PROC utf8proc)
  find_library(CELLFLOW_MD md)
  find_library(CELLFLOW_ZSTD zstd)
  # Parquet is optional. CELLFLOW_ARROW_ROOT keeps a conda environment from being searched for the other libraries.
  set(CELLFLOW_ARROW_ROOT "" CACHE PATH "Where Apache Arrow is installed, if not in a usual place")
  find_library(CELLFLOW_ARROW_LIBRARY arrow HINTS ${CELLFLOW_ARROW_ROOT} PATH_SUFFIXES lib)
  find_library(CELLFLOW_PARQUET_LIBRARY parquet HINTS ${CELLFLOW_ARROW_ROOT} PATH_SUFFIXES lib)
  find_path(CELLFLOW_ARROW_INCLUDE_DIR parquet/arrow/reader.h HINTS ${CELLFLOW_ARROW_ROOT} PATH_SUFFIXES include)
  find_path(CELLFLOW_CURL_DIR curl/curl.h) # only its headers: the library is loaded when a workflow needs it
  if(NOT (simdjson_FOUND AND yaml-cpp_FOUND AND CLI11_FOUND AND mimalloc_FOUND AND ZLIB_FOUND AND CELLFLOW_RE2
          AND CELLFLOW_CCTZ AND CELLFLOW_UTF8PROC AND CELLFLOW_MD AND CELLFLOW_ZSTD AND CELLFLOW_CURL_DIR))
    message(FATAL_ERROR "Workflow files and the cellflow command need more libraries. On Debian: apt-get install "
                        "libsimdjson-dev libyaml-cpp-dev libre2-dev libcli11-dev zlib1g-dev libmimalloc-dev "
                        "libcurl4-openssl-dev libcctz-dev libutf8proc-dev libmd-dev libzstd-dev tzdata\n"
                        "For the C++ runtime alone, configure with -DCELLFLOW_BUILD_WORKFLOW=OFF.")
  endif()
endif()
