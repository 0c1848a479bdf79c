"""Ranks pages until the ranks stop changing: `python3 pagerank.py LINKS OUTPUT_FOLDER`.

Each line of LINKS is a page and one page that it links to.
"""

import json
import sys
from functools import partial
from tempfile import TemporaryDirectory

from aiostream_mr import Job, run_sync, task

DAMPING, TOLERANCE = 0.85, 1e-3


def link(line):
    page, target = line.split()
    yield page, [target]
    yield target, []


def gather(page, lists):
    task.count("pagerank", "pages")
    yield page, {"rank": 1.0, "links": [target for links in lists for target in links]}


def spread(line):
    page, text = line.split("\t")
    state = json.loads(text)
    yield page, state
    for target in state["links"]:
        yield target, state["rank"] / len(state["links"])


def update(page, values):
    rank = 1 - DAMPING
    for value in values:
        if isinstance(value, dict):
            state = value
        else:
            rank += DAMPING * value
    task.count("pagerank", "change", abs(rank - state["rank"]))
    yield page, {**state, "rank": rank}


def rank_of(line):
    page, text = line.split("\t")
    yield page, f"{json.loads(text)['rank']:.4f}"


def main(links, output):
    step = partial(Job, reducers="auto")
    with TemporaryDirectory() as folder:
        ranks = f"{folder}/0"
        result = run_sync(step(inputs=links, output=ranks, mapper=link, reducer=gather))
        pages = result.counters["pagerank"]["pages"]
        for number in range(1, 200):
            old, ranks = ranks, f"{folder}/{number}"
            result = run_sync(step(inputs=old, output=ranks, mapper=spread, reducer=update))
            if result.counters["pagerank"]["change"] / pages < TOLERANCE:
                break
        else:
            sys.exit("the ranks did not converge")
        run_sync(Job(inputs=ranks, output=output, mapper=rank_of, sort="-k2,2nr"))


if __name__ == "__main__":
    main(*sys.argv[1:])
