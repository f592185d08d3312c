#!/usr/bin/env bash
# demo.sh CELLFLOW FOLDER: runs packages.yaml over the files under /usr, and leaves its own files in the folder.
set -euo pipefail
cellflow=$1
folder=$2
export LC_ALL=C

# A name with a tab or with bytes beyond ASCII is left out, and so is a folder that cannot be read.
{
  printf 'path\tbytes\tmodified\n'
  find /usr -xdev -type d ! -readable -prune -o -type f ! -path '*[![:print:]]*' -printf '%p\t%s\t%Ts\n'
} >"$folder/files.tsv"
{
  printf 'path\tpackage\n'
  awk 'FNR == 1 { package = FILENAME; gsub(/^.*\/|(:.*)?\.list$/, "", package) } !/[^ -~]/ { print $0 "\t" package }' \
    /var/lib/dpkg/info/*.list
} >"$folder/owners.tsv"
{
  printf 'package\tsection\n'
  dpkg-query --show --showformat='${Package}\t${Section}\n'
} >"$folder/packages.tsv"

show() {
  echo "\$ ${*@Q}" | sed -E "s/'([-A-Za-z0-9_./=]+)'/\1/g"
  "$@"
}

show "$cellflow" run "$(dirname "$0")/packages.yaml" --input "$folder/files.tsv" --quote none \
  --table "owners=$folder/owners.tsv" --table "packages=$folder/packages.tsv" --output "$folder/files.csv.zst" \
  --result "sections=$folder/sections.tsv" --result "kinds=$folder/kinds.tsv" --db "$folder/demo.db" --trace totals
show expand -t 18 "$folder/sections.tsv"
show expand -t 18 "$folder/kinds.tsv"
show "$cellflow" stats "$folder/demo.db"
show "$cellflow" report "$folder/demo.db" --output "$folder/report.html"
