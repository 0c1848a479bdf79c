"""The small jobs of the chaos run, each with what plain Python says that it must give."""

import gzip
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from support import in_order, text, write

KINDS = [
    *("word count", "secondary sort", "map-only", "gzip"),
    *("stdin", "hadoop", "tiny memory", "speculation"),
]
RETRIES = 9  # More than one run's kills.
# Each program pauses with part of its output and counters written, so that kills land there.
REPORT = """
function count(name, n) { print "reporter:counter:chaos,chaos_" name "," n > "/dev/stderr" }
NR == 20 { fflush(); system("sleep 0.02") }
"""
PROGRAMS = {
    "words": """{ for (i = 1; i <= NF; i++) print $i "\\t1"; count("words", NF) }""",
    "copy": """{ print; count("lines", 1) }""",
    "sum": """$1 != key && NR > 1 { print key "\\t" sum; sum = 0 } { key = $1; sum += $2 }
              END { if (NR) print key "\\t" sum }""",
    "first": """$1 != key { print; count("groups", 1) } { key = $1 }""",
}


class ChaosJob(NamedTuple):
    words: list[str]
    accepts: Callable[[list[bytes]], bool]  # Judges the parts.
    counters: dict[str, int]
    reads_stdin: bool = False


def make_job(kind, rng):
    """Write the job's input and programs in the current folder."""
    for name, program in PROGRAMS.items():
        write(f"bin/{name}", f"#!/bin/sh\nexec awk '{REPORT}{program}'\n").chmod(0o755)
    count = rng.randrange(300, 2500)
    lines = [b"k%d\t%d\tv%d" % (rng.randrange(90), n * 7919 % 10007, n % 50) for n in range(count)]
    rng.shuffle(lines)
    _write_input(kind, lines, rng)
    workers = ["--workers", str(rng.randint(2, 3))]
    if kind == "hadoop":
        return _hadoop_job(lines, rng.randint(1, 3), workers)
    words = ["run", "--output", "out", "--retries", str(RETRIES), *workers, "--split-size", "8K"]
    words += [] if kind == "stdin" else ["--input", "in"]
    words += ["--reducers", "0" if kind == "map-only" else rng.choice(["1", "2", "3", "auto"])]
    words += {
        "gzip": ["--compress", "gzip"],
        "tiny memory": ["--memory", "64K"],
        "speculation": ["--speculate"],
    }.get(kind, [])
    if kind == "map-only":
        words += ["--mapper", "bin/copy | tr k K"]
        expected, counters = text(lines).replace(b"k", b"K"), {"chaos_lines": count}
    elif kind == "secondary sort":
        words += ["--mapper", "bin/copy", "--reducer", "bin/first", "--sort=-k1,1 -k2,2nr"]
        rising = sorted(lines, key=lambda line: int(line.split()[1]))
        largest = {line.split()[0]: line for line in rising}
        expected = in_order(largest.values())
        counters = {"chaos_lines": count, "chaos_groups": len(largest)}
    else:
        # Only a second attempt can get past this straggler.
        stall = "[[ $mapreduce_task_attempt_id != *_m_000001_0 ]] || sleep 30; "
        stalls = kind == "speculation" and rng.random() < 0.3
        words += ["--mapper", stall * stalls + "bin/words", "--reducer", "bin/sum"]
        words += [] if kind == "tiny memory" else ["--combiner", "bin/sum"]
        expected, counters = in_order(_word_counts(lines)), {"chaos_words": 3 * count}
    return ChaosJob(words, lambda parts: b"".join(parts) == expected, counters, kind == "stdin")


def _write_input(kind, lines, rng):
    if kind == "stdin":
        write("in", text(lines))
        return
    size = len(lines) // rng.randint(2, 4) + 1
    for number, start in enumerate(range(0, len(lines), size)):
        content = text(lines[start : start + size])
        if kind == "gzip":
            write(f"in/{number}.gz", gzip.compress(content))
        else:
            write(f"in/{number}", content)


def _word_counts(lines):
    return [b"%s\t%d" % pair for pair in Counter(b" ".join(lines).split()).items()]


def _hadoop_job(lines, reducers, workers):
    words = ["streaming"]
    for phase in "map", "reduce":
        words += ["-D", f"mapreduce.{phase}.maxattempts={RETRIES + 1}"]
    words += ["-input", "in", "-output", "out", "-numReduceTasks", str(reducers), *workers]
    words += ["-mapper", "bin/words", "-combiner", "bin/sum", "-reducer", "bin/sum"]
    partitions = [[] for _ in range(reducers)]
    for line in _word_counts(lines):
        code = 1
        for byte in line.split()[0]:
            code = 31 * code + byte
        partitions[code % 2**31 % reducers].append(line)
    expected = [in_order(partition) for partition in partitions]
    return ChaosJob(words, lambda parts: parts == expected, {"chaos_words": 3 * len(lines)})
