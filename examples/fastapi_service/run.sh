#!/usr/bin/env bash
# Counts words over HTTP, and saves the reply. Needs FastAPI and uvicorn.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)

mkdir "$output"
python3 "$EXAMPLE/upload.py" < "$EXAMPLE/../wordcount/sample.txt" > "$output/part-00000"
touch "$output/_SUCCESS"
