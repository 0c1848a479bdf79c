#!/usr/bin/env bash
# Builds an inverted index, with Python functions as the mapper and the reducer.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)

python3 "$EXAMPLE/index.py" "$EXAMPLE/documents" "$output"
