#!/usr/bin/env bash
# Calibrates briefly against the real scheduler, and runs with the result. How well it predicts depends on the host's
# noise, so that is left to benches/prediction/table.py.
set -euo pipefail

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
"$SCHEDBENCH" calibrate --bin-dir "$("$SCHEDBENCH" setup)" --time-limit 60s --out "$out/costs.json"
"$SCHEDBENCH" run builtin:quickstart --cost-model "$out/costs.json" --out "$out/run" | tee "$out/summary"
grep -q "modelled, fit error" "$out/summary"
