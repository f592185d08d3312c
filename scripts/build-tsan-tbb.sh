#!/usr/bin/env bash
# build-tsan-tbb.sh PREFIX JOBS: builds Debian's oneTBB source with ThreadSanitizer.
#
# Under TSan the packaged library gives false reports, and suppressions that silence them hide real races too.
set -euo pipefail

prefix=$1
jobs=$2
[[ ! -e $prefix/complete ]] || exit 0

echo "Building oneTBB with ThreadSanitizer into $prefix" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{sources,lists/partial,cache}

# The machine's own apt sources, turned into source entries, in a private configuration: the system's is not changed.
shopt -s nullglob
for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.list; do
  [[ ! -f $list ]] || sed -n 's/^deb[[:space:]]/deb-src /p' "$list" >>"$work/sources/all.list"
done
for list in /etc/apt/sources.list.d/*.sources; do
  sed 's/^Types:.*/Types: deb-src/' "$list" >"$work/sources/$(basename "$list")"
done
apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources"
  -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")

cd "$work"

# It is compiled with -O1 and little debug information, to save time.
build() {
  "${apt[@]}" update || echo "Some sources have no source packages; trying the others."
  "${apt[@]}" source onetbb &&
    cmake -S onetbb-*/ -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
      -DCMAKE_CXX_FLAGS_RELWITHDEBINFO='-O1 -g1 -DNDEBUG' \
      -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DTBB_SANITIZE=thread -DTBB_TEST=OFF \
      -DTBB_STRICT=OFF -DTBBMALLOC_BUILD=OFF -DTBB_ENABLE_IPO=OFF -DTBB_DISABLE_HWLOC_AUTOMATIC_SEARCH=ON &&
    cmake --build build --parallel "$jobs" &&
    cmake --install build
}
build >log 2>&1 || {
  cat log >&2
  exit 1
}
touch "$prefix/complete"
