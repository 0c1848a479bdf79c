#!/usr/bin/env bash
# Finds each year's highest temperature in made-up, gzipped weather records.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)
readings=$(mktemp -d)
trap 'rm -r "$readings"' EXIT
python3 "$EXAMPLE/generate.py" "$readings"

aiomr run --input "$readings/*.gz" --output "$output" --env EXAMPLE="$EXAMPLE" \
    --mapper 'python3 "$EXAMPLE/mapper.py"' \
    --combiner 'python3 "$EXAMPLE/maximum.py"' \
    --reducer 'python3 "$EXAMPLE/maximum.py"' \
    --reducers auto
