#!/usr/bin/env bash
# consume.sh ROOT: builds programs outside the checkout, with the manual's own commands: installed, and through FetchContent.
set -euo pipefail
root=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# block PAGE LANGUAGE [NUMBER]
block() { awk -v start='```'"$2" -v wanted="${3:-1}" '$0 == start && ++seen == wanted { inside = 1; next } inside && /^```$/ { exit } inside' "$root/$1"; }

# A copy with nothing but what a user would download.
mkdir upstream
cp -r "$root"/{CMakeLists.txt,LICENSE,README.md,cmake,docs,examples,state,trace,runtime} upstream
git -C upstream init -q -b main
git -C upstream add .
git -C upstream -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm test

# Unoptimised, to be quick. Both ways have their sources in one place, so that ccache serves the second.
export CMAKE_GENERATOR='Unix Makefiles' CMAKE_BUILD_TYPE=None CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_BUILD_PARALLEL_LEVEL=2

# Without optimisation, nearly all the time goes to headers, so more files are compiled at once.
export CMAKE_TOOLCHAIN_FILE=$work/larger-units.cmake
echo 'set(CMAKE_UNITY_BUILD_BATCH_SIZE 64 CACHE STRING "")' >"$CMAKE_TOOLCHAIN_FILE"

# build_app FOLDER: its CMakeLists.txt goes on with standard input.
build_app() {
  mkdir -p "$1"
  block README.md cpp >"$1/main.cpp"
  {
    printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(app CXX)' 'add_executable(app main.cpp)'
    echo 'target_compile_options(app PRIVATE -Wall -Wextra -Werror)'
    cat
  } >"$1/CMakeLists.txt"
  cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$installed" -DFETCHCONTENT_BASE_DIR="$work" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
  CCACHE_BASEDIR=$work/cellflow-build cmake --build "$1/build"
  [[ $(cd "$1" && build/app) == $'11\n21\n31' ]]
  [[ $(sqlite3 "$1/runs.db" 'SELECT workflow, status FROM runs') == 'totals|ok' ]]

  # Our warnings and our allocator stay ours.
  [[ $(grep -c -- -Werror "$1/build/compile_commands.json") == 1 ]]
  [[ $(ldd "$1/build/app") != *@(mimalloc|yaml|simdjson|re2)* ]]
}

# In place of installing packages, it checks that they are installed.
apt-get() { dpkg-query --show "${@:2}"; }

installed=$work/root/usr/local
cp -r upstream cellflow-src
[[ $(block README.md sh 2) == "$(block docs/building.md sh | tail -n 1)" ]]
(cd cellflow-src && export DESTDIR=$work/root CCACHE_BASEDIR=$PWD/build && eval "$(block docs/building.md sh)")
rm -rf cellflow-src
if grep -rE '#include *[<"](oneapi|tbb|sqlite|concurrentqueue|simdjson|yaml|re2|xxhash)' "$installed/include"; then exit 1; fi

block docs/workflow-files.md cpp >load.cpp
build_app found <<CMAKE
$(block README.md cmake)
add_executable(load $work/load.cpp)
target_link_libraries(load PRIVATE cellflow::workflow)
add_executable(consumer $root/tests/compatibility/consumer.cpp)
target_link_libraries(consumer PRIVATE cellflow::workflow cellflow::cellflow cellflow::trace cellflow::state)
add_executable(consumer_0_2 $root/tests/compatibility/consumer_0_2.cpp)
target_link_libraries(consumer_0_2 PRIVATE cellflow::workflow)
CMAKE
found/build/consumer
found/build/consumer_0_2
cp "$root"/examples/workflows/plugin/words.* .
[[ $(found/build/load) == EXAMPLE ]]
PKG_CONFIG_PATH=$(dirname "$(find "$installed" -name cellflow.pc)")
export PKG_CONFIG_PATH
cp found/main.cpp .
eval "$(block docs/building.md sh 2)"
[[ $(./app) == $'11\n21\n31' ]]
for step in 1 2 3; do
  block docs/tutorial-cpp.md cpp "$step" >shop.cpp
  [[ $(eval "$(block docs/tutorial-cpp.md sh)") == "$(block docs/tutorial-cpp.md text "$step")" ]]
done
read -ra flags < <(pkg-config --cflags --libs cellflow-workflow)
c++ -std=c++20 "$(find found/build -name load.cpp.o)" "${flags[@]}" -o load
[[ $(./load) == EXAMPLE ]]
for file in man/man1/cellflow-run.1 cellflow/workflow.schema.json bash-completion/completions/cellflow zsh/site-functions/_cellflow; do
  [[ -s $installed/share/$file ]]
done
c++ -std=c++20 -shared -fPIC -I "$installed/include" words.cpp -o words.so
[[ $("$installed/bin/cellflow" run words.yaml --input words.jsonl --plugin words.so | head -n 1) == '{"longest":"example"}' ]]

build_app fetched <<CMAKE
$(block docs/building.md cmake | sed "s|<the repository's URL>|file://$work/upstream|")
target_link_libraries(app PRIVATE cellflow::cellflow)
CMAKE
