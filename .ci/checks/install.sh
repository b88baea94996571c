#!/usr/bin/env bash
# Uses the installed program as a newcomer would: away from the source, on a terminal, and with bash's completion.
set -euo pipefail

# `cargo install --git` searches the whole repository, and refuses to choose between packages with programs.
for manifest in $(find . -name target -prune -o -name Cargo.toml ! -path ./Cargo.toml -print); do
  if cargo metadata --no-deps --format-version 1 --manifest-path "$manifest" | grep '"kind":\["bin"\]' >/dev/null; then
    echo "$manifest has a bin target; make it an example" >&2
    exit 1
  fi
done

root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$SCHEDBENCH" run builtin:quickstart
test -s reports/*/results.json -a -s reports/*/index.html

python3 "$root/.ci/checks/install/terminal.py" "$SCHEDBENCH"

"$SCHEDBENCH" completions bash >completions
# shellcheck source=/dev/null
source completions
COMP_WORDS=(schedbench run --basel) COMP_CWORD=2
set +eu
_schedbench schedbench --basel run
[ "${COMPREPLY[*]}" = --baseline ] || { echo "bash completes --basel to: ${COMPREPLY[*]}" >&2; exit 1; }
