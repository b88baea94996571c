#!/usr/bin/env bash
# The fuzzer is a package of its own that includes private source files, so nothing else would notice it break.
set -euo pipefail
cd tests/fuzz

cp ../../Cargo.lock .
# Nothing is linked, so libFuzzer's C++ need not be compiled.
CUSTOM_LIBFUZZER_PATH=$PWD/libunused.a RUSTFLAGS='--cfg fuzzing' cargo check --example fuzz --target-dir ../../target/fuzz-check
