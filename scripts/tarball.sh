#!/usr/bin/env bash
# tarball.sh BUILD FOLDER: packs the command into FOLDER, with every library that it links but the C library.
# Debian has no static oneTBB, simdjson, cctz, mimalloc or cpp-httplib, so the libraries go beside the programs.
set -euo pipefail
build=$1
version=$("$build/bin/cellflow" --version)
name=${version/ /-}-linux-$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
top=$work/$name

cmake --install "$build" --component command --prefix "$top" --strip >/dev/null
mkdir -p "$top/lib" "$top/share/doc/cellflow/licences"

# dpkg knows some of the files in /usr/lib by their older names in /lib.
package_of() {
  local path owner
  path=$(realpath "$1")
  owner=$(dpkg-query --search "$path" 2>/dev/null || dpkg-query --search "${path#/usr}")
  echo "${owner%%:*}"
}

for library in $(ldd "$top"/bin/* | awk '$2 == "=>" { print $3 }' | sort -u); do
  package=$(package_of "$library")
  [[ $package != libc6 ]] || continue
  cp --dereference "$library" "$top/lib"
  cp "/usr/share/doc/$package/copyright" "$top/share/doc/cellflow/licences/$package"
done
cp -r /usr/share/common-licenses "$top/share/doc/cellflow/licences" # Some of those files refer to these.

# shellcheck disable=SC2016 # The dynamic linker expands it.
for file in "$top"/bin/* "$top"/lib/*; do patchelf --set-rpath '$ORIGIN/../lib' "$file"; done
tar --create --gzip --owner=0 --group=0 --file "$2/$name.tar.gz" --directory "$work" "$name"
