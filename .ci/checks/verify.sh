#!/usr/bin/env bash
# Holds the simulated core to the real kube-scheduler: every decision and retry must agree, and so must the attempt counts.
set -euo pipefail

bin_dir=$("$SCHEDBENCH" setup)
log=$(mktemp)
trap 'rm -f "$log"' EXIT
verify() {
  "$SCHEDBENCH" verify --bin-dir "$bin_dir" "$@" | tee -a "$log"
}

verify builtin:plain --set pods=3000
verify builtin:topology-spread builtin:pod-affinity builtin:gpu-training builtin:preemption
verify builtin:gpu-claims builtin:gpu-and-nic --set nodes=12 --set pods=60
verify builtin:extender-node-cache --set pods=30 --set padding=1Ki
awk '/attempts:/ { decisions += $2; if ($2 != $4) differs = 1 }
     END { print decisions " decisions"; exit differs || decisions < 10000 }' "$log"
