#!/usr/bin/env bash
# Runs PageRank, one job for each round, until a counter shows that it has converged.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)

python3 "$EXAMPLE/pagerank.py" "$EXAMPLE/links.tsv" "$output"
