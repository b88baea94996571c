#!/usr/bin/env bash
# Holds the simulated core to the real kube-scheduler: every decision must agree, and so must the attempt counts.
set -euo pipefail

bin_dir=$("$SCHEDBENCH" setup)
log=$(mktemp)
trap 'rm -f "$log"' EXIT
verify() {
  "$SCHEDBENCH" verify --bin-dir "$bin_dir" "$@" | tee -a "$log"
}

verify builtin:plain --set pods=3000
verify builtin:topology-spread builtin:pod-affinity
# Few enough that none preempts: retries that race with victims' deletions cannot be put in order.
verify builtin:gpu-training --set pods=1000
# With one victim and no grace period, a preemptor is retried exactly once.
verify builtin:preemption --set urgentCpu=1 --set grace=0s
verify builtin:extender-node-cache --set pods=30 --set padding=1Ki
awk '/attempts:/ { decisions += $2; if ($2 != $4) differs = 1 }
     END { print decisions " decisions"; exit differs || decisions < 10000 }' "$log"
