"""A mapper whose import takes 2.5 s, as a function and as a script."""

import sys
import time

time.sleep(2.5)


def score(line):
    yield len(line.split()), len(line)


if __name__ == "__main__":
    for line in sys.stdin:
        for words, size in score(line.removesuffix("\n")):
            print(f"{words}\t{size}")
