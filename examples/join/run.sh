#!/usr/bin/env bash
# Joins orders to their customers' names, holding neither table in memory.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)

aiomr run --input "$EXAMPLE/customers.tsv" --input "$EXAMPLE/orders.tsv" --output "$output" \
    --env EXAMPLE="$EXAMPLE" \
    --mapper 'python3 "$EXAMPLE/mapper.py"' \
    --reducer 'python3 "$EXAMPLE/reducer.py"' \
    --reducers auto
