#!/usr/bin/env bash
# Runs the GPU-sharing example, and holds it against the study's four figures where the openb trace is at hand.
set -euo pipefail

example=$(dirname "$SCHEDBENCH")/gpu_sharing
openb=../shared/openb

made_up=$("$example")
echo "made-up trace: ${made_up//$'\n'/, }"
form=$'^BestFit [0-9]+\\.[0-9]\nFGD [0-9]+\\.[0-9]$'
[[ $made_up =~ $form ]] || { echo "expected one line for each policy" >&2; exit 1; }

if [[ ! -d $openb ]]; then
    echo "skipped the published figures: $openb is not there"
    exit 0
fi

# Takes a pod list's name and its published figures for BestFit and FGD.
check_list() {
    local started=$SECONDS
    "$example" "$openb/openb_node_list_gpu_node.csv" "$openb/openb_pod_list_$1.csv" |
        awk -v list="$1" -v best_fit="$2" -v fgd="$3" '
            BEGIN { published["BestFit"] = best_fit; published["FGD"] = fgd }
            {
                gap = $2 - published[$1]
                is_close = gap >= -0.5 && gap <= 0.5
                close_ones += is_close
                printf "%s: %s %s, published %s%s\n", list, $1, $2, published[$1], is_close ? "" : ": TOO FAR"
            }
            END { exit !(NR == 2 && close_ones == 2) }'
    echo "$1: 20 runs in $((SECONDS - started)) s"
}

check_list default 93.08 95.39
check_list multigpu50 95.74 97.18
