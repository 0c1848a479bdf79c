"""Keeps each year's highest reading. A maximum of maxima is the same, so it can combine too."""

import sys
from itertools import groupby

records = (line.split("\t") for line in sys.stdin)
for year, group in groupby(records, key=lambda record: record[0]):
    print(year, max(float(degrees) for _, degrees in group), sep="\t")
