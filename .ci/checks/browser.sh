#!/usr/bin/env bash
# Drives every kind of report in headless Chromium. With REPORTS set to a folder, the reports are kept there.
set -euo pipefail

if [ -z "${CHROMIUM:-}" ] && ! command -v chromium >/dev/null; then
    apt-get update --quiet && apt-get install --quiet --yes chromium
fi
tools=target/ci-tools/browser
[ -d "$tools/node_modules/playwright-core" ] || npm install --silent --prefix "$tools" playwright-core@1
cp .ci/checks/browser/*.mjs "$tools/"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=${REPORTS:-$work}
steps=.ci/checks/browser/steps.yaml
run() { "$SCHEDBENCH" run "$@" >/dev/null; }
report() { "$SCHEDBENCH" report "$@" >/dev/null; }
# Runs a command that must exit with the given status.
exits_with() {
    local status=0
    "${@:2}" 2>/dev/null || status=$?
    [ "$status" = "$1" ] || { echo "${*:2} exited with $status" >&2; exit 1; }
}

run builtin:quickstart --out "$out/single"
run builtin:quickstart --repeat 3 --out "$work/past/before"
run builtin:quickstart --repeat 3 --seed 2 --baseline "$work/past/before" --history "$work/past" --tolerance 50% --out "$out/comparison"
run builtin:quickstart --sweep nodes=300,1000 --sweep percentageOfNodesToScore=0,100 --out "$out/sweep"
sed -E 's/"(quickstart|web|cpu)"/"\1<img src=x onerror=console.log(1)>\\"><\/script><marquee>"/g' \
    "$out/sweep/results.json" >"$work/markup.json"
report "$work/markup.json" --out "$out/markup"

run "$steps" --sweep "early=$(seq -s, 0 171)" --out "$out/many"
run "$steps" --set nodes=30 --out "$work/30"
run "$steps" --set nodes=40 --out "$work/40"
report "$work/30" "$work/40" --out "$out/merged"
echo '{}' >"$work/default.yaml"
echo 'profiles: [pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]]' >"$work/packing.yaml"
run builtin:gpu-extended --set nodes=20 --set pods=100 --repeat 5 --tolerance 100% \
    --scheduler-config "$work/default.yaml" --scheduler-config "$work/packing.yaml" --out "$out/sides"
exits_with 1 run "$steps" --sweep nodes=3,17,45,90 --out "$out/failed"
run "$steps" --set unscheduled=100 --sweep nodes=3,17 --out "$out/unbound"
exits_with 3 run "$steps" --set wait=bound --sweep nodes=3,17,45 --out "$out/unfinished"
run "$steps" --set delay=10ms --out "$work/drift/1"
run "$steps" --set delay=10ms --out "$work/drift/2"
run "$steps" --set delay=10.9ms --history "$work/drift" --out "$out/trend"
run "$steps" --set pause=80000s --out "$out/long"
run builtin:extender-outage --set ignorable=true --set nodes=100 --out "$out/outage"
run builtin:training-jobs builtin:lost-zone builtin:gpu-claims --out "$out/kinds"
report tests/data/released/results.json --out "$out/real"
report tests/data/released/second/bench-results.json --out "$out/bench"

node "$tools/check.mjs" "${CHROMIUM:-$(command -v chromium)}" "$out"
