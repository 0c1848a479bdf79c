"""Counts each key's lines, with its greatest value. Arguments: input, output, scratch, threads."""

import sys

import duckdb

source, output, scratch, threads = sys.argv[1:]
with open(source) as file:
    others = "".join(f", 'c{n}': 'VARCHAR'" for n in range(file.readline().count("\t") - 1))
duckdb.connect(config={"threads": threads, "temp_directory": scratch}).execute(
    f"""COPY (
        SELECT key, count(*), max(value)
        FROM read_csv($source, columns = {{'key': 'VARCHAR', 'value': 'BIGINT'{others}}},
                      auto_detect = false, header = false, delim = '\t', quote = '', escape = '')
        GROUP BY key ORDER BY key
    ) TO $output (format csv, header false, delim '\t', quote '', escape '')""",
    {"source": source, "output": output},
)
