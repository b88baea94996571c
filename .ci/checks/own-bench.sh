#!/usr/bin/env bash
# Follows docs/library.md in a crate of a user's own, with only the feature `report`. It builds in the dev profile and in
# this project's target folder, to reuse what the tests have built.
set -euo pipefail

root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ln -s "$root" "$work/schedbench"
cargo new --quiet --lib --vcs none "$work/mine"
cd "$work/mine"
sed -n '/^```toml$/,/^```$/{/^```/!p}' "$root/docs/library.md" >>Cargo.toml
mkdir benches
cp "$root/examples/bench_plugin.rs" benches/scheduling.rs
cp "$root/Cargo.lock" .

CRITERION_HOME=$work/criterion cargo bench --bench scheduling --profile dev --target-dir "$root/target" \
  --config 'profile.dev.debug=false' --config 'profile.dev.incremental=false' -- --quick | tee log
grep -q 'time:' log
grep -q "Plugins&#39; share" "$(tail -n 1 log | sed -n 's/^Report: //p')"

cargo tree --prefix none >tree
if grep -E '^(tokio|rustls|kube|clap_complete) ' tree; then
  echo "these are built although no feature asks for them" >&2
  exit 1
fi
