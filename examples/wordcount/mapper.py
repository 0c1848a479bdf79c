"""Emits `word<TAB>1` for each word, in lower case."""

import re
import sys

for line in sys.stdin:
    for word in re.findall(r"\w+", line.lower()):
        print(f"{word}\t1")
