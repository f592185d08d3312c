#!/usr/bin/env bash
# quick-compiler.sh COMPILER ARGUMENTS...: runs a compiler in less time and more memory. What it writes is the same.
set -euo pipefail

# Compilers spend much of their time in malloc.
export LD_PRELOAD=libmimalloc.so.2

# g++ collects its garbage once it has twice this many KiB. By default, that is at 256 MiB.
flags=()
[[ $1 == *clang* ]] || flags=(--param ggc-min-heapsize=1048576)

exec "$1" "${flags[@]}" "${@:2}"
