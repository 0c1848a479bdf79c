"""What would limit many cores: the part of a job's CPU that only one core at a time can do.

    python -m bench.serial_share [SCALE]

That is the time for which any thread holds the GIL, sampled by py-spy, plus the stretches outside
the two phases, when no task runs. The loop's own CPU is nearly all under the GIL, and is shown too.
"""

import json
import sys
import tempfile
from pathlib import Path

from bench.cases import HEADLINE
from bench.contenders import find, python, quote
from bench.datasets import DATA_DIR, prepare
from bench.measure import execute

SAMPLES_A_SECOND = 500
TARGETS = {"wordcount-python": 0.015, "wordcount-mawk": 0.03}


def gil_seconds(profile: Path) -> float:
    stacks = (line.rpartition(" ") for line in profile.read_text().splitlines())
    return (
        sum(int(count) for stack, _, count in stacks if "importlib" not in stack) / SAMPLES_A_SECOND
    )


def main(scale: float) -> None:
    for case in HEADLINE[:2]:
        source = prepare(case.data, DATA_DIR, scale, 1)
        with tempfile.TemporaryDirectory(dir=DATA_DIR) as folder:
            profile, times = Path(folder, "profile"), Path(folder, "times")
            words = " ".join(
                map(quote, [source, f"{folder}/out", case.mapper, case.reducer, times])
            )
            spy = f"{find('py-spy')} record --gil --nonblocking -r {SAMPLES_A_SECOND} -f raw"
            # py-spy may fail to reap the job after a good run. A bad one writes no times.
            execute(f"{spy} -o {profile} -- {python('timed_job.py')} {words} || test -s {times}")
            cpu, loop, alone = json.loads(times.read_text())
            gil = gil_seconds(profile)
        share, target = (gil + alone) / cpu, TARGETS[case.name]
        speed_ups = (f"{1 / (share + (1 - share) / cores):.0f}x on {cores}" for cores in (16, 64))
        print(
            f"{case.name}: {cpu:.1f} s CPU; GIL {gil:.2f} s, of which the loop {loop:.2f} s; "
            f"between phases {alone:.2f} s\n  serial share {share:.2%}; target {target:.1%} "
            f"{'met' if share < target else 'MISSED'}; projected {', '.join(speed_ups)} cores"
        )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 10)
