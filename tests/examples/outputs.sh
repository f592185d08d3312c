#!/usr/bin/env bash
# outputs.sh FOLDER: runs the numbered examples that were built there, and checks what each prints.
set -euo pipefail
examples=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# expect EXAMPLE LINE...
expect() {
  "$examples/$1" >output
  for line in "${@:2}"; do
    grep -qxF -- "$line" output || { echo "$1 did not print: $line"; cat output; exit 1; }
  done
}

expect 01_map 11 21 31
[[ $(sqlite3 runs.db "SELECT count(*) FROM spans WHERE status = 'ok'") == 7 ]] # in the stock shell
expect 02_own_types 'review acme' 'orders.price.tax [main] = 18.0'
expect 03_loops 'totals [8,24,135], longest 111'
expect 04_failures 'the run failed: shares.strict.divide at [1]: division by zero' 30 12
expect 05_state '"Q: hello"' '  [[1]] = "good morning"' 'chat.answer used small'
expect 06_resume 'first attempt: report.publish at main: the server is down' 'second attempt: published 14' 'squares computed: 3'
expect 07_pause 'refunds.each.decide.approval at [1] asks about 900' 'paid [20,900,0]'
expect 08_agent 'Ada: 2 + 3 = 5' 'Ada: 2 + 3 = 5 (remembered)' 'version 3 changed episodic.events'
expect 09_call '[1,55,6765]' '    n1["fibonacci<br>plan"]'
expect 10_take 'the first pixel is 106'
expect 11_pipeline '["stitch at 0","time at 6","saves at 10","nine at 15"]'
expect 12_race 'the answer of ask.servers.far'
expect 13_events 'Hello, Ada (chat.answer has finished)'
expect triage_demo 'assessed: high, escalation required, 0 steps done' 'rechecked: critical (was high), escalation required, 2 steps done'
