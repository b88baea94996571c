#!/usr/bin/env bash
# Holds the JSON Schema to an independent validator, as an editor would use it.
set -euo pipefail

export PYTHONPATH=target/ci-tools/schema
python3 -c 'import jsonschema, yaml' 2>/dev/null || python3 -m pip install --quiet --target "$PYTHONPATH" jsonschema pyyaml
"$SCHEDBENCH" schema | python3 .ci/checks/schema/check.py
