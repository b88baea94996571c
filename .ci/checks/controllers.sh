#!/usr/bin/env bash
# Holds the simulated controllers to the real kube-controller-manager, kube-apiserver and kube-scheduler.
# Arguments narrow the scenarios down by name.
set -euo pipefail
SCHEDBENCH_BIN_DIR=${SCHEDBENCH_BIN_DIR:-$("$SCHEDBENCH" setup)} python3 -B .ci/checks/controllers/check.py "$SCHEDBENCH" "$@"
