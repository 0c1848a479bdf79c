"""Sums each word's counts. Records arrive sorted, so equal words are adjacent."""

import sys
from itertools import groupby

records = (line.split("\t") for line in sys.stdin)
for word, group in groupby(records, key=lambda record: record[0]):
    print(word, sum(int(count) for _, count in group), sep="\t")
