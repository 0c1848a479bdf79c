"""Lists the documents that hold each word: `python3 index.py DOCUMENTS OUTPUT_FOLDER`."""

import os
import re
import sys
from itertools import groupby

from aiostream_mr import Job, run_sync, task


def words(line):
    document = os.path.basename(task.input_file)
    for word in re.findall(r"\w+", line.lower()):
        yield word, document


def postings(word, documents):
    # Values arrive sorted, so repeats are adjacent.
    yield word, ",".join(document for document, _ in groupby(documents))


if __name__ == "__main__":
    documents, output = sys.argv[1:]
    run_sync(Job(inputs=documents, output=output, mapper=words, reducer=postings, reducers="auto"))
