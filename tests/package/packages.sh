#!/usr/bin/env bash
# packages.sh FOLDER: unpacks what `./dev package` has made, and runs an example from each of its two forms.
set -euo pipefail
packages=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

run_example() { "$1/bin/cellflow" test "$1/share/doc/cellflow/examples/workflows/triage/triage.yaml" | grep ' 0 failed'; }

for package in "$packages"/*.deb; do dpkg-deb --extract "$package" debian; done
run_example debian/usr
depends=$(dpkg-deb --field "$packages"/cellflow_*.deb Depends)
[[ $depends == *libtbb12* && $depends == *libcurl4* && $depends != *mpi* ]]
[[ -s debian/usr/include/cellflow/cellflow.hpp && -s debian/usr/share/zsh/vendor-completions/_cellflow ]]

mkdir tarball
tar --extract --file "$packages"/*.tar.gz --directory tarball --strip-components 1
run_example tarball
from_system=$(ldd tarball/bin/* | awk -v own="$work" '$2 == "=>" && index($3, own) != 1 { print $1 }' | sort -u | xargs)
[[ $from_system == 'libc.so.6 libm.so.6' ]] || {
  echo "The tarball needs more than the C library: $from_system"
  exit 1
}
