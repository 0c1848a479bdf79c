"""Emits `name<TAB>order<TAB>item`. A key's lines are sorted, so the name precedes its orders."""

import sys

named, name = None, None
for line in sys.stdin:
    customer, tag, rest = line.rstrip("\n").split("\t", 2)
    if tag == "0":
        named, name = customer, rest
    elif customer == named:
        print(name, rest, sep="\t")
