"""Sorts lines with DuckDB. Arguments: input, output, scratch folder, threads."""

import sys

import duckdb

source, output, scratch, threads = sys.argv[1:]
# No quoting, and a delimiter that the data lacks, make each line one value.
LINES = "header false, delim '\x01', quote '', escape ''"
duckdb.connect(config={"threads": threads, "temp_directory": scratch}).execute(
    f"""COPY (
        FROM read_csv($source, columns = {{'line': 'VARCHAR'}}, auto_detect = false,
                      header = false, delim = '\x01', quote = '', escape = '')
        ORDER BY line
    ) TO $output (format csv, {LINES})""",
    {"source": source, "output": output},
)
