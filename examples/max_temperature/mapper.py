"""Emits `year<TAB>degrees` for each good reading. generate.py describes the columns."""

import sys

for line in sys.stdin:
    year, tenths, quality = line[6:10], line[18:23], line[23]
    if tenths == "+9999" or quality != "1":
        print("reporter:counter:readings,skipped,1", file=sys.stderr)
    else:
        print(f"{year}\t{int(tenths) / 10}")
