#!/usr/bin/env bash
# Gives each product the mean score of its reviews.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)

aiomr run --input "$EXAMPLE/reviews" --header --output "$output" \
    --mapper "py:$EXAMPLE/score.py:Scorer" --reducer "py:$EXAMPLE/score.py:mean"
