#!/usr/bin/env bash
# demo.sh CELLFLOW FOLDER: runs packages.yaml over the installed packages, and leaves its files in the folder.
set -euo pipefail
cellflow=$1
folder=$2

{
  printf 'package\tkib\tdepends\n'
  dpkg-query --show --showformat='${binary:Package}\t${Installed-Size}\t${Depends}\n'
} >"$folder/packages.tsv"

show() {
  echo "\$ ${*@Q}" | sed -E "s/'([-A-Za-z0-9_./]+)'/\1/g"
  "$@"
}

show "$cellflow" run "$(dirname "$0")/packages.yaml" --input "$folder/packages.tsv" --output "$folder/packages.jsonl" \
  --db "$folder/demo.db"
show head -n 3 "$folder/packages.jsonl"
show "$cellflow" stats "$folder/demo.db"
show "$cellflow" report "$folder/demo.db" --output "$folder/report.html"
