#!/usr/bin/env bash
# load.sh SERVER [SECONDS]: starts the server on loopback and loads it from 64 connections. It fails on a wrong answer,
# a run that was not stored, or memory that grows by a fifth after the first third.
set -euo pipefail
server=$1
seconds=${2:-30}
connections=64
if ! [[ $seconds =~ ^[1-9][0-9]*$ ]] || ((seconds < 6 || seconds > 600)); then
  echo "load.sh: SECONDS is a number from 6 to 600" >&2
  exit 2
fi

work=$(mktemp -d)
"$server" --port 0 --db "$work/load.db" >"$work/server.out" &
pid=$!
trap 'kill "$pid" 2>/dev/null || true; rm -rf "$work"' EXIT
until url=$(grep -so 'http://127.0.0.1:[0-9]*' "$work/server.out"); do
  kill -0 "$pid"
  sleep 0.05
done

wrk --threads $connections --connections $connections --duration "${seconds}s" --latency \
  --script "$(dirname "$0")/load.lua" "$url" >"$work/wrk.out" &
wrk_pid=$!
memory=()
for _ in 1 2 3 4 5 6; do
  sleep $((seconds / 6))
  memory+=("$(awk '/^VmRSS/ { printf "%d", $2 / 1024 }' "/proc/$pid/status")")
done
wait "$wrk_pid"
kill -TERM "$pid"
wait "$pid"

grep -v '^checked' "$work/wrk.out"
read -r _ right wrong errors < <(grep '^checked' "$work/wrk.out")
accepted=$(grep -o 'Stopped after [0-9]*' "$work/server.out" | tr -dc 0-9)
stored=$(sqlite3 "$work/load.db" "SELECT count(*) FROM runs WHERE status = 'ok'")
echo "Answers: $right right, $wrong wrong, $errors socket errors"
echo "Runs: $accepted accepted, $stored stored; wrk leaves up to $connections unread when its time is up"
echo "Resident memory in MB, every $((seconds / 6)) s: ${memory[*]}"
((right > 0 && wrong == 0 && errors == 0))
((stored == accepted && accepted >= right && accepted <= right + connections))
((memory[5] * 5 <= memory[1] * 6))
