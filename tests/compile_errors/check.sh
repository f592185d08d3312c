#!/usr/bin/env bash
# check.sh COMPILER ROOT: each of these mistakes is refused, and the first error says why in words.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
flags=(-std=c++20 -I"$2"/{state,trace,runtime}/include)

# The headers are compiled once.
echo '#include <cellflow/cellflow.hpp>' >"$work/all.hpp"
"$1" "${flags[@]}" "$work/all.hpp" -o "$work/all.hpp.gch"
compile=("$1" "${flags[@]}" -include "$work/all.hpp" -fsyntax-only -x c++ -)

program() {
  echo 'using namespace cellflow;
    void build(Graph& g, Ref<long> n, Ref<double> x, Ref<bool> flag, Ref<std::vector<long>> ns) {'"$1"'; }'
}

# refuse CODE MESSAGE
refuse() {
  local first
  first=$(program "$1" | "${compile[@]}" 2>&1 | grep 'error' | sed -n 1p) || true
  [[ $first == *"cellflow: "*"$2"* ]] || { echo "For $1 the first error is: $first"; exit 1; }
}

program 'g.node("a", [](long, double, bool) {}, n, x, flag)' | "${compile[@]}"

refuse 'g.node("a", [](const std::string& s) { return s; }, n)' 'does not take the values of these Refs'
refuse 'g.node("a", [](long& v) { return ++v; }, n)' 'does not take the values of these Refs'
refuse 'g.node("a", [](long v) { return v; }, x)' 'cannot hold every value'
refuse 'g.node("a", [](NodeContext&, int v) noexcept { return v; }, n)' 'cannot hold every value'
refuse 'g.node("a", [calls = 0]() mutable { return ++calls; })' 'const-callable'
refuse 'g.node("a", [](long v) { return v; }, 5)' 'inputs are Refs'
refuse 'g.map("a", n, [](Ref<long> v) { return v; })' 'needs a Ref to a list'
refuse 'g.map("a", ns, [](Ref<double> v) { return v; })' "does not take the loop's Refs"
refuse 'g.for_each("a", ns, carry(n), [&](Ref<long>, Ref<long>) { return x; })' 'must keep the type'
refuse 'g.branch("a", when(flag, [&] { return n; }))' 'needs otherwise()'
refuse 'g.branch("a", when(flag, [&] { return n; }), otherwise([&] { return x; }))' 'same types'
refuse 'g.branch("a", when(n, [] {}))' 'must be a bool'
refuse 'g.reduce("a", ns, 0, [](int a, int b) { return a + b; })' 'from two items to one'
refuse 'g.node("a", [](std::vector<long>&&) {}, ns)' 'only ref.take() fits a T&&'
refuse 'g.filter("a", ns, [](Ref<long> v) { return v; })' 'yields a bool'
refuse 'g.flat_map("a", ns, [](Ref<long> v) { return v; })' 'yields one list'
refuse 'g.race("a", [&] { return n; }, [&] { return x; })' 'same types'
task='struct Task { struct promise_type {}; };'
refuse "$task"' g.node("a", [] { return Task(); })' 'cannot be a coroutine'
refuse "$task"' Sink<long>([](long) { return Task(); })' 'cannot be a coroutine'
