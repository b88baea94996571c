#!/usr/bin/env bash
# Runs the tests of `--target cluster` against a control plane on loopback.
# Arguments narrow the tests down by name.
set -euo pipefail

SCHEDBENCH_BIN_DIR=${SCHEDBENCH_BIN_DIR:-$("$SCHEDBENCH" setup)}
export SCHEDBENCH_BIN_DIR
cargo test --locked --lib --test it --no-run
bash .ci/checks/control-plane/with.sh \
  cargo test --locked --lib --test it --no-fail-fast -- --ignored "${@:-live::cluster::}"
