#!/usr/bin/env bash
# A real kube-scheduler must pass five comparisons with itself, and fail one once it has a 5 ms extender.
# It times real runs, so it is a benchmark and no part of CI. Run it from the top, with SCHEDBENCH set to the program.
set -euo pipefail

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

scheduler=$(command -v kube-scheduler) || scheduler=$("$SCHEDBENCH" setup)/kube-scheduler
scenario=benches/real_gate.yaml
run() {
    "$SCHEDBENCH" run "$scenario" --target kube-scheduler --scheduler-bin "$scheduler" --repeat 5 "$@"
}

itself=()
for _ in 1 2 3 4 5; do itself+=(--candidate-bin "$scheduler"); done
run "${itself[@]}" --out "$out/itself"

# The server prints the config that reaches it, and stops by itself should this script be killed.
"$SCHEDBENCH" extender "$scenario" --listen 127.0.0.1:0 --duration 10m >"$out/slowed.yaml" \
    --set 'extenders=[{name: slow, verbs: [filter], nodeCacheCapable: true, delay: 5ms}]' &
server=$!
trap 'kill "$server"; rm -rf "$out"' EXIT
until [ -s "$out/slowed.yaml" ]; do kill -0 "$server"; sleep 0.1; done
echo '{}' >"$out/plain.yaml"

status=0
run --scheduler-config "$out/plain.yaml" --scheduler-config "$out/slowed.yaml" --out "$out/slowed" |
    tee "$out/printed" || status=$?
if [ "$status" -ne 1 ] || ! grep -q '^Comparison: regressed' "$out/printed"; then
    echo "a 5 ms extender was not found to be a regression" >&2
    exit 1
fi
