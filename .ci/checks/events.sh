#!/usr/bin/env bash
# Holds the simulation to the real kube-scheduler on a seeded sample of generated scenarios with events.
set -euo pipefail
python3 -B .ci/checks/events/check.py "$SCHEDBENCH" --count 100 --bin-dir "$("$SCHEDBENCH" setup)"
