#!/usr/bin/env bash
# consume.sh find_package|FetchContent ROOT: builds and runs the README's program outside the checkout.
set -euo pipefail
way=$1
root=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A copy with nothing but what a user would download.
mkdir source app
cp -r "$root"/{CMakeLists.txt,LICENSE,cmake,state,trace,runtime} source

# Unoptimised, to be quick. With the paths made relative, ccache serves a later run too.
export CMAKE_GENERATOR=Ninja CMAKE_BUILD_TYPE=None CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$work

if [[ $way == find_package ]]; then
  cmake -S source -B source/build
  cmake --build source/build
  cmake --install source/build --prefix "$work/installed"
  rm -rf source
  if grep -rE '#include *[<"](oneapi|tbb|sqlite|concurrentqueue|simdjson|yaml|re2)' installed/include; then exit 1; fi
  get='find_package(cellflow 0.1 REQUIRED)
    add_executable(load load.cpp)
    target_link_libraries(load PRIVATE cellflow::workflow)'
  awk '/^```cpp$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$root/docs/workflow-files.md" >app/load.cpp
else
  git -C source init -q -b main
  git -C source add .
  git -C source -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm test
  get="include(FetchContent)
    FetchContent_Declare(cellflow GIT_REPOSITORY file://$work/source GIT_TAG main)
    FetchContent_MakeAvailable(cellflow)"
fi

awk '/^```cpp$/ { inside = 1; next } inside && /^```$/ { exit } inside' "$root/README.md" >app/main.cpp
cat >app/CMakeLists.txt <<CMAKE
cmake_minimum_required(VERSION 3.25)
project(app CXX)
$get
add_executable(app main.cpp)
target_link_libraries(app PRIVATE cellflow::cellflow)
target_compile_options(app PRIVATE -Wall -Wextra -Werror)
CMAKE
cmake -S app -B app/build -DCMAKE_PREFIX_PATH="$work/installed" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
cmake --build app/build
[[ $(app/build/app) == $'11\n21\n31' ]]
[[ $(sqlite3 runs.db 'SELECT workflow, status FROM runs') == 'totals|ok' ]]

# Our warnings and our allocator stay ours.
[[ $(grep -c -- -Werror app/build/compile_commands.json) == 1 ]]
[[ $(ldd app/build/app) != *@(mimalloc|yaml|simdjson|re2)* ]]

if [[ $way == find_package ]]; then
  cp "$root"/examples/workflows/plugin/words.* .
  [[ $(app/build/load) == EXAMPLE ]]
  c++ -std=c++20 -shared -fPIC -I installed/include words.cpp -o words.so
  [[ $(installed/bin/cellflow run words.yaml --input words.jsonl --plugin words.so | head -n 1) == '{"longest":"example"}' ]]
fi
