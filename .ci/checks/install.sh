#!/usr/bin/env bash
# Uses the installed program as a newcomer would: away from the source, on a terminal, and with bash's completion.
set -euo pipefail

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
