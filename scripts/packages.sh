# shellcheck shell=bash
# Installs what ./dev needs, and says so.

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. These packages, or their equivalents, are needed: $*" >&2
    return
  fi
  local missing=() package sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || {
      echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    }
    sudo=(sudo)
  fi
  echo "Installing${sudo:+ through sudo}: ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq >&2 || echo "The package lists could not all be updated; trying with those at hand." >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# want_peer PREFIX PACKAGE FILE: something optional, such as a peer of the benchmarks, which Debian 12 lacks and conda-forge has.
want_peer() {
  [[ ! -e $1/$3 ]] || return 0
  if command -v micromamba >/dev/null; then
    echo "Installing $2 from conda-forge into $1" >&2
    micromamba create -y -q -p "$1" -c conda-forge --override-channels "$2" >&2 && return
  fi
  echo "$2 is left out unless it is installed already. With micromamba on the PATH, this script fetches it." >&2
}

want_taskflow() { want_peer "$1" taskflow=4.0 include/taskflow/taskflow.hpp; }
want_arrow() { want_peer "$1" libparquet=25 lib/libparquet.so; }
want_duckdb() { want_peer "$1" duckdb-cli bin/duckdb; }

# need_newer_system PREFIX: conda-forge's current compiler and libraries. Delete the folder to get later ones.
need_newer_system() {
  [[ ! -e $1/lib/libcctz.so ]] || return 0
  micromamba create -y -q -p "$1" -c conda-forge --override-channels gxx tbb-devel libsqlite xxhash simdjson yaml-cpp \
    re2 cli11 mimalloc libutf8proc libmd zstd zlib libcurl libiconv cpp-httplib gtest gmock openmpi >&2
  # conda-forge has no cctz, so Debian's stands in. The same holds for ConcurrentQueue, which CMake finds by itself.
  ln -s /usr/include/cctz "$1/include"
  ln -s /usr/lib/*/libcctz.so* "$1/lib"
}
