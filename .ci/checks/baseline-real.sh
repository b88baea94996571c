#!/usr/bin/env bash
# A real kube-scheduler must pass five comparisons with itself, and fail one once it has a 5 ms extender.
set -euo pipefail

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

scheduler=$(command -v kube-scheduler || true)
if [ -z "$scheduler" ]; then
    tools=$PWD/target/ci-tools/kubernetes
    scheduler=$tools/bin/kube-scheduler
    [ -x "$scheduler" ] || micromamba create --quiet --yes --prefix "$tools" --channel conda-forge kubernetes-server=1.34.3
fi
run() {
    "$SCHEDBENCH" run .ci/checks/baseline/real.yaml --target kube-scheduler --scheduler-bin "$scheduler" --repeat 5 "$@"
}

itself=()
for _ in 1 2 3 4 5; do itself+=(--candidate-bin "$scheduler"); done
run "${itself[@]}" --out "$out/itself"

run --out "$out/plain"
status=0
run --set 'extenders=[{name: slow, verbs: [filter], nodeCacheCapable: true, delay: 5ms}]' \
    --baseline "$out/plain" --out "$out/slowed" | tee "$out/printed" || status=$?
if [ "$status" -ne 1 ] || ! grep -q '^Comparison: regressed' "$out/printed"; then
    echo "a 5 ms extender was not found to be a regression" >&2
    exit 1
fi
