#!/usr/bin/env bash
# Files each word of a text under its length, with an output format written in Java.
# It needs a JDK and Hadoop's jars: see docs/java.md.
set -euo pipefail
output=${1:?usage: run.sh OUTPUT_FOLDER}
EXAMPLE=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

aiomr shim "$work/hadoop" >/dev/null
javac -cp "$("$work/hadoop/bin/hadoop" classpath)" -d "$work" "$EXAMPLE/FolderPerKey.java"
aiomr streaming -input "$EXAMPLE/../wordcount/sample.txt" -output "$output" \
    -file "$work/FolderPerKey.class" -outputformat FolderPerKey \
    -mapper "awk '{for (i = 1; i <= NF; i++) print length(\$i) \"\t\" \$i}'" -reducer uniq
