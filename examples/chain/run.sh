#!/usr/bin/env bash
# Finds the five most common words with a chain of two jobs.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
[[ $output = /* ]] || output=$PWD/$output
cd "$(dirname "$0")"

aiomr run --job top_words.toml --output "$output"
