#!/usr/bin/env bash
# quick-compiler.sh COMPILER ARGUMENTS...: makes a compiler faster by giving it more memory. Its output is the same.
set -euo pipefail

# Compilers spend much of their time in malloc, and mimalloc's is faster than the C library's.
export LD_PRELOAD=libmimalloc.so.2

# With a larger minimum heap, here 1 GiB, g++ collects its garbage less often. clang has no such setting.
flags=()
[[ $1 == *clang* ]] || flags=(--param ggc-min-heapsize=1048576)

exec "$1" "${flags[@]}" "${@:2}"
