"""A real Dask scheduler and one-thread workers on loopback, for benchmarks and tests."""

import json
import os
import subprocess
import sys
import time
from glob import glob
from pathlib import Path

import psutil

PATIENCE_SECONDS = 60


class Cluster:
    def __init__(self, folder: Path, memory_limit: str = "auto") -> None:
        self.folder, self._memory_limit = folder, memory_limit
        self._processes: list[subprocess.Popen] = []

    def __enter__(self) -> "Cluster":
        details = self.folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port=0", f"--scheduler-file={details}")
        self._await("scheduler", "Scheduler at:")
        while not details.exists() or not details.read_text().rstrip().endswith("}"):
            time.sleep(0.02)
        self.address = json.loads(details.read_text())["address"]
        return self

    def __exit__(self, *details: object) -> None:
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    @property
    def scheduler(self) -> subprocess.Popen:
        return self._processes[0]

    @property
    def workers(self) -> list[subprocess.Popen]:
        return [process for process in self._processes[1:] if process.poll() is None]

    def fill(self, count: int) -> None:
        while len(self.workers) < count:
            self.add_worker()

    def add_worker(self, **env: str) -> subprocess.Popen:
        name = f"w{len(self._processes)}"
        flags = (
            f"--name={name}",
            "--nthreads=1",
            "--no-nanny",
            f"--memory-limit={self._memory_limit}",
        )
        self._start(
            name, "worker", self.address, *flags, f"--local-directory={self.folder / name}", **env
        )
        self._await(name, "Registered to:")
        return self._processes[-1]

    def kill(self, pid: int) -> None:
        (worker,) = (process for process in self.workers if process.pid == pid)
        worker.kill()
        worker.wait()

    def leftovers(self) -> list[object]:
        """Return the scratch folders and the child processes that jobs have on the workers."""
        children = [child for each in self.workers for child in psutil.Process(each.pid).children()]
        # Path.glob fails if a worker removes its folder meanwhile.
        return [*glob("w*/*/*/aiomr-*", root_dir=self.folder), *children]

    def _start(self, name: str, *words: str, **env: str) -> None:
        local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        with (self.folder / f"{name}.log").open("wb") as log:
            self._processes.append(
                subprocess.Popen(
                    [sys.executable, "-m", "dask", *words, *local],
                    cwd=self.folder,
                    env={**os.environ, **env},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            )

    def _await(self, name: str, text: str) -> None:
        log, deadline = self.folder / f"{name}.log", time.monotonic() + PATIENCE_SECONDS
        while text not in log.read_text():
            if time.monotonic() > deadline or self._processes[-1].poll() is not None:
                raise RuntimeError(f"{name} did not start:\n{log.read_text()}")
            time.sleep(0.02)
