#!/usr/bin/env bash
# fuzz.sh FUZZER TARGET SECONDS: starts from the target's seeds. What it finds stays beside the fuzzer; an input that
# fails belongs among the seeds, once it is mended.
set -euo pipefail
here=$(dirname "$0")
found=$(dirname "$1")/found/$2
mkdir -p "$found"
CELLFLOW_FUZZ=$2 exec "$1" "$found" "$here/seeds/$2" -dict="$here/words.dict" -max_total_time="$3" -max_len=1024 -timeout=20 \
  -verbosity=0 -print_final_stats=1 -artifact_prefix="$found-"
