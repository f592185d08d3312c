#!/usr/bin/env bash
# census.sh PROGRAM: the census agrees with wc on an awkward tree, and goes on past what it cannot read.
set -euo pipefail
work=$(mktemp -d)
trap 'chmod -R u+rwx "$work"; rm -rf "$work"' EXIT
chmod 777 "$work"
cd "$work"

mkdir -p "tree/a folder" tree/closed
: >tree/empty
printf 'no final newline' >tree/short
printf 'one\r\ntwo\r\n' >"tree/a folder/line
break"
printf 'caf\303\251\n' >tree/accent
printf 'a\0b\n\n' >tree/binary
seq 100000 >tree/long
ln -s long tree/link
ln -s .. tree/loop
mkfifo tree/pipe
read -r lines bytes < <(find tree -type f -exec cat {} + | wc -lc)

echo secret >tree/unreadable
chmod 000 tree/unreadable tree/closed
chmod 777 tree

# Root reads everything, so it gives that power up.
as_user=()
((EUID != 0)) || as_user=(setpriv --bounding-set '-dac_override,-dac_read_search')

for run in 1 2; do # the second time, its own database is in the tree
  status=0
  "${as_user[@]}" "$1" tree tree/runs.db >output 2>errors || status=$?
  cat output errors
  ((status == 1))
  grep -qE "^total +[0-9]+ +$lines +$bytes\$" output
  grep -qE '^binary +1 +2 +5$' output
  grep -qE '^other text +1 +1 +6$' output
  grep -qF 'tree/unreadable: Permission denied' errors
  grep -qF 'tree/closed: Permission denied' errors
  # The query that it suggests.
  sed -n '/^  sqlite3/,$p' output | bash | grep -E '^census.files.open +7 '
  grep -qF "run_id = $run " output
done

status=0
"$1" missing runs.db 2>errors || status=$?
((status == 2))
grep -qF 'missing is not a folder' errors
