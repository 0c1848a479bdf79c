"""What would limit many cores: the part of a job's CPU that only one core at a time can do.

    python -m bench.serial_share [SCALE]

Each headline job runs with 64 workers under perf. Counted as serial are all of the loop's thread,
the interpreter on other threads, and the stretches in which no task runs.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.cases import HEADLINE
from bench.contenders import Case, find, python, quote
from bench.datasets import DATA_DIR, prepare
from bench.measure import execute

SAMPLES_A_SECOND = 2000
INTERPRETER_TARGETS = {"terasort": 0.02, "wordcount-mawk": 0.007}


class Seconds(NamedTuple):
    cpu: float
    interpreter: float
    serial_cpu: float
    between_phases: float


def profile(case: Case, source: Path, folder: Path) -> Seconds:
    data, times = folder / "perf", folder / "times"
    words = " ".join(map(quote, [source, folder / "out", case.mapper, case.reducer, times]))
    perf = f"{find('perf')} record -q -F {SAMPLES_A_SECOND} -k CLOCK_MONOTONIC -o {data}"
    execute(f"{perf} -- {python('timed_job.py')} {words}")
    pid, start, end, between_phases = json.loads(times.read_text())
    listing = ["perf", "script", "-i", data, "-F", "pid,tid,ip,dso", "--time", f"{start},{end}"]
    samples = subprocess.check_output(listing, text=True).splitlines()
    interpreter = serial = 0
    for ids, *_, library in map(str.split, samples):
        process, thread = map(int, ids.split("/"))
        is_python = process == pid and Path(library).name.startswith(("libpython", "python"))
        interpreter += is_python
        serial += is_python or thread == pid
    counts = len(samples), interpreter, serial
    return Seconds(*(count / SAMPLES_A_SECOND for count in counts), between_phases)


def main(scale: float) -> None:
    for case in HEADLINE:
        source = prepare(case.data, DATA_DIR, scale, 1)
        with tempfile.TemporaryDirectory(dir=DATA_DIR) as folder:
            seconds = profile(case, source, Path(folder))
        interpreter, verdict = seconds.interpreter / seconds.cpu, ""
        if target := INTERPRETER_TARGETS.get(case.name):
            verdict = f" (target {target:.1%} {'met' if interpreter <= target else 'MISSED'})"
        share = (seconds.serial_cpu + seconds.between_phases) / seconds.cpu
        speed_ups = (f"{1 / (share + (1 - share) / cores):.0f}x on {cores}" for cores in (16, 64))
        print(
            f"{case.name}: {seconds.cpu:.1f} s CPU; interpreter {interpreter:.1%}{verdict}; "
            f"between phases {seconds.between_phases:.2f} s\n"
            f"  serial share {share:.1%}; projected {', '.join(speed_ups)} cores"
        )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 4)
