#!/usr/bin/env bash
# Runs the commands of ./dev that the manual gives, the long ones briefly. It is not among the tests that ./dev runs.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT

# expect TEXT COMMAND...
expect() {
  echo "${*:2}"
  if ! "${@:2}" >"$work/output" 2>&1 || ! grep -qE -- "$1" "$work/output"; then
    cat "$work/output"
    echo "It failed, or did not print: $1"
    exit 1
  fi
}

expect 'critical path' ./dev demo
expect '^total ' ./dev census docs
expect '.' ./dev build
expect 'libcellflow-dev_.*deb' ./dev package
tests/package/packages.sh build/packages
expect '0 wrong' ./dev load 24
expect '60 workflows: ' ./dev model 120
expect 'descriptors: at most' ./dev soak 8
expect 'number_of_executed_units' ./dev fuzz 1 context
expect 'chain' ./dev bench --benchmark_filter=chain --benchmark_repetitions=1 --benchmark_min_time=0.01

./dev serve --port 0 --db "$work/triage.db" >"$work/server" &
server=$!
until url=$(grep -so 'http://127.0.0.1:[0-9]*' "$work/server"); do
  kill -0 "$server"
  sleep 0.1
done
expect '"request_id"' bash -c "$(sed -n "/^curl /s|http://127.0.0.1:8080|$url|p" docs/server.md)"

# On a copy, since it writes.
mkdir -p "$work"/copy/{state,trace,runtime,examples,tests,bench}
cp -r dev scripts .clang-format "$work/copy"
echo 'int  x ;' >"$work/copy/state/x.cpp"
(cd "$work/copy" && ./dev format && [[ $(<state/x.cpp) == 'int x;' ]])
