#!/usr/bin/env bash
# Holds the simulated core to kube-scheduler's recorded answers, and runs scheduler_perf's suites from their own files.
set -euo pipefail
shared=../shared
if [ ! -d "$shared/conformance" ]; then
  echo "skipped: there is no $shared"
  exit 0
fi
python3 "$shared/conformance/check.py" "$SCHEDBENCH"
for version in 1.35 1.36; do
  python3 "$shared/conformance/check.py" "$SCHEDBENCH" --kube-version "$version"
done
for version in 1.34 1.35 1.36; do
  python3 "$shared/conformance/check.py" "$SCHEDBENCH" "$shared/conformance/dra/cases.jsonl" --kube-version "$version"
done
python3 .ci/checks/scheduler_perf.py "$SCHEDBENCH" "$shared/scheduler_perf"
python3 .ci/checks/oracle.py "$SCHEDBENCH" "$shared/scheduler_perf"
