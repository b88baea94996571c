#!/usr/bin/env bash
# Drives single-run, comparison and sweep reports in headless Chromium.
set -euo pipefail

if [ -z "${CHROMIUM:-}" ] && ! command -v chromium >/dev/null; then
    apt-get update --quiet && apt-get install --quiet --yes chromium
fi
tools=target/ci-tools/browser
[ -d "$tools/node_modules/playwright-core" ] || npm install --silent --prefix "$tools" playwright-core@1
cp .ci/checks/browser/check.mjs "$tools/"

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
run() { "$SCHEDBENCH" run "$@" >/dev/null; }

run builtin:quickstart --out "$out/single"
run builtin:quickstart --repeat 3 --out "$out/before"
run builtin:quickstart --repeat 3 --seed 2 --baseline "$out/before" --history "$out" --tolerance 50% --out "$out/comparison"
run builtin:quickstart --sweep nodes=300,1000 --sweep percentageOfNodesToScore=0,100 --out "$out/sweep"
sed -E 's/"(quickstart|web|cpu)"/"\1<img src=x onerror=console.log(1)>\\"><\/script><marquee>"/g' \
    "$out/sweep/results.json" >"$out/markup.json"
"$SCHEDBENCH" report "$out/markup.json" --out "$out/markup" >/dev/null

node "$tools/check.mjs" "${CHROMIUM:-$(command -v chromium)}" "$out"/{single,comparison,sweep,markup}/index.html
