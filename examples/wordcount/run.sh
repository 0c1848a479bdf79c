#!/usr/bin/env bash
# Counts the words of sample.txt.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)

aiomr run --input "$EXAMPLE/sample.txt" --output "$output" --env EXAMPLE="$EXAMPLE" \
    --mapper 'python3 "$EXAMPLE/mapper.py"' \
    --reducer 'python3 "$EXAMPLE/reducer.py"' \
    --reducers auto
