"""Kills tasks and engines at random, and checks every job that finishes against a plain oracle.

A seed fixes each round's job and the moments of its kills, but not what is running just then.
"""

import argparse
import asyncio
import glob
import gzip
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, suppress
from multiprocessing import get_context
from pathlib import Path

import psutil
from chaos_jobs import KINDS, make_job
from support import AIOMR, entries, write

import aiostream_mr
from aiostream_mr.cli.commands.run import jobs_for
from aiostream_mr.cli.commands.streaming import translated

COUNTS = [
    *("rounds", "in-process rounds", "tasks killed", "tasks retried", "engines killed"),
    *("engines killed mid-job", "engines killed in commit", "tasks reused"),
]
FAULTS = ["mismatches", "partial outputs", "leaks", "errors"]
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]
MOST_RUNS, CLEAN_UP_SECONDS, HANG_SECONDS = 6, 2, 60
KEPT_WORK = ".aiomr-resume-*/*/manifest"
OLD = {"_SUCCESS": b"", "part-00000": b"old\n", "part-00077": b"older\n"}


class Fault(Exception):
    """Its arguments are one of FAULTS and the details."""


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def has_variable(process, name, value=None):
    with suppress(psutil.Error, OSError):
        found = process.environ().get(name)
        return found is not None and value in (None, found)
    return False


def read_output():
    """Return the files of one version of the output folder, or None if there is none."""
    while os.path.exists("out"):
        with suppress(FileNotFoundError):
            version = os.stat("out").st_ino
            files = {name: Path("out", name).read_bytes() for name in entries("out")}
            if os.stat("out").st_ino == version:
                return files
    return None


class Saboteur(threading.Thread):
    """Kills only descendants of one engine, and notes each state of the output that it sees."""

    def __init__(self, rng, pid, stop_engine):
        super().__init__()
        self.engine, self.stop_engine = psutil.Process(pid), stop_engine
        self.rng = random.Random(rng.random())
        self.task_moments = sorted(rng.uniform(0, 0.12) for _ in range(rng.randrange(4)))
        self.engine_moment, self.awaits_commit = rng.uniform(0, 0.15), rng.random() < 0.3
        self.done = threading.Event()
        self.family, self.outputs = set(), []
        self.kills, self.began, self.hit_commit = 0, None, False

    def run(self):
        while not self.done.wait(0.0002 if self.awaits_commit and self.stop_engine else 0.003):
            if self.awaits_commit and self.stop_engine and glob.glob(".aiomr-job_*/result/*"):
                self.stop_engine()
                self.stop_engine, self.hit_commit = None, True
            if (output := read_output()) not in self.outputs:
                self.outputs.append(output)
            if self.began is None:
                self.began = time.monotonic() if self.tasks() else None
                continue
            now = time.monotonic() - self.began
            if self.task_moments and now > self.task_moments[0] and (tasks := self.tasks()):
                del self.task_moments[0]
                with suppress(psutil.NoSuchProcess):
                    self.rng.choice(tasks).kill()
                    self.kills += 1
            is_due = len(self.outputs) > 1 if self.awaits_commit else now > self.engine_moment
            if self.stop_engine and is_due:
                self.stop_engine()
                self.stop_engine = None

    def tasks(self):
        with suppress(psutil.Error):
            family = self.engine.children(recursive=True)
            self.family.update(family)
            return [process for process in family if has_variable(process, "AIOMR_JOB")]
        return []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *details):
        self.done.set()
        self.join()


class Round:
    """One job in the current folder, run again and again until it is done."""

    def __init__(self, seed, number):
        self.rng, self.counts = random.Random(f"{seed}.{number}"), Counter(rounds=1)
        self.job = make_job(KINDS[number % len(KINDS)], self.rng)
        self.in_process = number % 5 == 4 and not self.job.reads_stdin
        self.counts["in-process rounds"] += self.in_process
        self.words = [*self.job.words, "--resume", "--tmp-dir", "tmp"]
        self.before = OLD if self.rng.random() < 0.3 else None
        if self.before:
            self.words.append("--overwrite")
            for name in sorted(OLD, reverse=True):
                write(f"out/{name}", OLD[name])
        os.mkdir("tmp")
        self.files = {*entries(), "out"}
        os.environ["CHAOS_ROUND"] = os.getcwd()

    def play(self):
        engine_kills = self.rng.choice([0, 1, 1, 2])
        for run in range(MOST_RUNS):
            attack = self.run_library if self.in_process else self.run_command
            saboteur, counters = attack(run < engine_kills)
            self.counts["tasks killed"] += saboteur.kills
            self.await_clean_up(saboteur.family)
            output = read_output()
            for seen in [*saboteur.outputs, output]:
                if seen != self.before and not self.is_right(seen):
                    is_final = seen == output and counters is not None
                    raise Fault("mismatches" if is_final else "partial outputs", repr(seen)[:500])
            if counters is None:
                self.counts["engines killed"] += 1
                self.counts["engines killed mid-job"] += output == self.before
                self.counts["engines killed in commit"] += saboteur.hit_commit
                if saboteur.hit_commit and output == self.before and not glob.glob(KEPT_WORK):
                    raise Fault("errors", "neither the output nor the kept work survived")
            elif output == self.before or counters != self.job.counters:
                raise Fault("mismatches", f"counted {counters}, not {self.job.counters}")
            if output != self.before:
                if left := [*set(entries()) - self.files, *entries("tmp")]:
                    raise Fault("leaks", f"files {left}, with counters {counters}")
                return
        raise Fault("errors", "the job never finished")

    def is_right(self, files):
        if not files or files.get("_SUCCESS") != b"":
            return False
        parts = [
            gzip.decompress(content) if name.endswith(".gz") else content
            for name, content in files.items()
            if re.fullmatch(r"part-\d{5}(\.gz)?", name)
        ]
        return len(parts) == len(files) - 1 and self.job.accepts(parts)

    def run_command(self, kills_engine):
        """Return the saboteur, and the job's counters unless the engine was killed."""
        number = self.rng.choice(SIGNALS)
        with (
            open("in" if self.job.reads_stdin else os.devnull, "rb") as stdin,
            subprocess.Popen([*AIOMR, *self.words], stdin=stdin, stderr=subprocess.PIPE) as engine,
        ):
            stop = (lambda: engine.send_signal(number)) if kills_engine else None
            with Saboteur(self.rng, engine.pid, stop) as saboteur:
                try:
                    log = engine.communicate(timeout=HANG_SECONDS)[1].decode(errors="replace")
                finally:
                    engine.kill()
        if engine.returncode not in (0, -number * kills_engine) or "Traceback" in log:
            raise Fault("errors", f"status {engine.returncode}: {log}")
        self.read_log(log)
        found = re.findall(r"(chaos_\w+)=(\d+)", log)
        return saboteur, None if engine.returncode else {name: int(n) for name, n in found}

    def run_library(self, kills_engine):
        def on_event(event):
            self.counts["tasks retried"] += isinstance(event, aiostream_mr.TaskRetried)
            if isinstance(event, aiostream_mr.Notice):
                self.read_log(event.text)

        async def attack():
            command, *words = self.words
            settings = translated(words).job if command == "streaming" else jobs_for(words)[0][0]
            job = asyncio.create_task(aiostream_mr.run(settings, on_event=on_event))
            loop = asyncio.get_running_loop()
            stop = (lambda: loop.call_soon_threadsafe(job.cancel)) if kills_engine else None
            with Saboteur(self.rng, os.getpid(), stop) as saboteur:
                await asyncio.wait([job], timeout=HANG_SECONDS)
            return saboteur, None if job.cancelled() else job.result().counters.get("chaos", {})

        before = entries("/dev/fd"), threading.active_count()
        outcome = asyncio.run(attack())
        if before != (after := (entries("/dev/fd"), threading.active_count())):
            raise Fault("leaks", f"descriptors and threads went from {before} to {after}")
        return outcome

    def read_log(self, log):
        self.counts["tasks retried"] += len(re.findall(r"[Rr]etrying task", log))
        self.counts["tasks reused"] += sum(map(int, re.findall(r"reused (\d+)", log)))

    def await_clean_up(self, family):
        deadline = time.monotonic() + CLEAN_UP_SECONDS
        while True:
            marked = [
                p for p in psutil.process_iter() if has_variable(p, "CHAOS_ROUND", os.getcwd())
            ]
            alive = [p for p in {*family, *marked} if p.pid != os.getpid() and is_alive(p)]
            if not alive:
                return
            if time.monotonic() > deadline:
                raise Fault("leaks", f"processes {alive}")
            time.sleep(0.01)


def play_round(seed, number):
    with tempfile.TemporaryDirectory(prefix="chaos-") as folder, chdir(folder):
        game = Round(seed, number)
        try:
            game.play()
        except Exception as error:
            kind, details = error.args if isinstance(error, Fault) else ("errors", repr(error))
            game.counts[kind] += 1
            print(f"round {number}: {kind}: {details}\n  {game.words}", flush=True)
        return game.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="rounds at once")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        rounds = pool.map(play_round, [options.seed] * options.rounds, range(options.rounds))
        counts = sum(rounds, Counter())
    for name in COUNTS + FAULTS:
        print(f"{name}: {counts[name]}")
    if not (counts["tasks retried"] and counts["engines killed mid-job"]):
        sys.exit("too few kills landed to show anything")
    sys.exit(any(counts[name] for name in FAULTS))


if __name__ == "__main__":
    main()
