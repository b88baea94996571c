#!/usr/bin/env bash
# Checks that no source files import each other in a circle.
set -euo pipefail
python3 .ci/checks/imports.py
