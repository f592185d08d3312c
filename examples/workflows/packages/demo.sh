#!/usr/bin/env bash
# demo.sh CELLFLOW FOLDER: runs packages.yaml over the installed packages, and leaves its files in the folder.
set -euo pipefail
cellflow=$1
folder=$2

{
  printf 'package\tkib\tdepends\n'
  dpkg-query --show --showformat='${Package}\t${Installed-Size}\t${Depends}\n'
} >"$folder/packages.tsv"

show() {
  echo "\$ ${*@Q}" | sed -E "s/'([-A-Za-z0-9_./]+)'/\1/g"
  "$@"
}

show "$cellflow" run "$(dirname "$0")/packages.yaml" --input "$folder/packages.tsv" --output "$folder/packages.jsonl" \
  --db "$folder/demo.db"
show head -n 3 "$folder/packages.jsonl"
show sqlite3 -column "$folder/demo.db" \
  'SELECT node, count(*), sum(duration_ns) / 1e6 AS ms FROM spans WHERE run_id = (SELECT max(id) FROM runs) GROUP BY node'
