"""A few rounds of `make chaos`, and what it has caught."""

import gzip
import subprocess
import sys
from pathlib import Path

from support import aiomr, parts, write


def test_jobs_stay_right_while_tasks_and_engines_are_killed():
    command = [sys.executable, Path(__file__).parents[1] / "chaos.py", "--rounds", "10"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "rounds: 10\n" in done.stdout


def test_streams_that_wait_for_one_slot_get_tasks_of_their_own(here):
    for number in range(8):
        write(f"in/{number}.gz", gzip.compress(b"line\n" * 6000))
    flags = "--workers", "2", "--split-size", "8K", "--reducers", "0"
    mapper = "sleep 0.01; echo $mapreduce_task_id"
    aiomr("run", "--input", "in", "--output", "out", *flags, "--mapper", mapper)
    assert len(set(parts())) == len(parts()) > 8
