"""Counts the requests and bytes of each section of a site, by status."""

import re
import sys
from collections import Counter

REQUEST = re.compile(r"https://[^/]+/catalog/products/(\w+)/\S+\t(\d+)\t(\d+)")

totals: Counter[str] = Counter()
for line in sys.stdin:
    if match := REQUEST.match(line):
        section, status, size = match.groups()
        totals[f"{section} {status} requests"] += 1
        totals[f"{section} {status} bytes"] += int(size)
for key, total in totals.items():
    print(f"{key}\t{total}")
