#!/usr/bin/env bash
# Installs the Kubernetes binaries, runs the tests that need them, and holds the endpoint to a real API server.
set -euo pipefail

SCHEDBENCH_BIN_DIR=$("$SCHEDBENCH" setup)
export SCHEDBENCH_BIN_DIR
cargo test --locked --lib --test it -- --ignored live:: apiserver:: --skip live::cluster::

suites=../shared/scheduler_perf
if [ ! -d "$suites" ]; then
  echo "skipped the scheduler_perf workloads: there is no $suites"
  exit 0
fi
# kube-apiserver takes seconds to start for each workload, so by default these stand for the rest.
filter=${LIVE_FILTER:-'^(PreemptionBasic|SchedulingWhileGated|SchedulingDeletedPodsWithFinalizers|SchedulingRequiredPodAffinityWithNSSelector|DefaultTopologySpreading|SchedulingCSIPVs|PreemptionPVs)/.*HintsEnabled$'}
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
for target in kube-scheduler control-plane; do
  "$SCHEDBENCH" run "$suites"/{misc,affinity,topology_spreading,volumes} --labels integration-test --filter "$filter" \
    --target "$target" --bin-dir "$SCHEDBENCH_BIN_DIR" --out "$out/$target"
  "$SCHEDBENCH" run "$suites/dra" --filter '/fast$' --target "$target" --bin-dir "$SCHEDBENCH_BIN_DIR" --out "$out/$target-dra"
done
python3 - "$out"/{kube-scheduler,control-plane} <<'PYTHON'
import json
import sys


def pod_counts(folder: str) -> dict[str, dict[str, int]]:
    runs = []
    for path in [f"{folder}/results.json", f"{folder}-dra/results.json"]:
        with open(path) as file:
            runs += json.load(file)["runs"]
    return {run["name"]: run["pods"] for run in runs if "Churn" not in run["name"]}


endpoint, real = map(pod_counts, sys.argv[1:])
differing = [name for name in endpoint.keys() | real.keys() if endpoint.get(name) != real.get(name)]
for name in differing:
    print(f"{name}: {endpoint.get(name)} on the endpoint, {real.get(name)} on the control plane")
print(f"{len(real) - len(differing)} of {len(real)} workloads end with the same pod counts")
sys.exit(bool(differing) or not real)
PYTHON
