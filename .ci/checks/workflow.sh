#!/usr/bin/env bash
# Lints the GitHub workflow that docs/ci.md offers for copying.
set -euo pipefail

tools=target/ci-tools/actionlint
if ! command -v actionlint >/dev/null; then
    [ -x "$tools/bin/actionlint" ] || micromamba create --quiet --yes --prefix "$PWD/$tools" --channel conda-forge actionlint
    PATH="$PWD/$tools/bin:$PATH"
fi

workflow=$(sed -n '/^name: scheduling$/,/^```$/p' docs/ci.md | sed '$d')
[ -n "$workflow" ] || { echo "docs/ci.md has no workflow named scheduling" >&2; exit 1; }
actionlint - <<<"$workflow"
echo "the workflow in docs/ci.md passes actionlint"
