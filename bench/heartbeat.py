"""How late a host's 5 ms heartbeat gets while eight word counts run on its loop."""

import asyncio
import tempfile
import time
from pathlib import Path

import uvloop

from aiostream_mr import Job, run
from bench.cases import WORD_COUNT
from bench.datasets import DATA_DIR, prepare

JOBS, BEAT_SECONDS, TARGET_SECONDS = 8, 0.005, 0.05


async def lateness(source: Path, folder: str) -> list[float]:
    programs = {"mapper": WORD_COUNT.mapper, "reducer": WORD_COUNT.reducer}
    jobs = [
        Job(inputs=source, output=f"{folder}/{n}", reducers="auto", **programs) for n in range(JOBS)
    ]
    running, delays = asyncio.gather(*map(run, jobs)), []
    while not running.done():
        due = time.perf_counter() + BEAT_SECONDS
        await asyncio.sleep(BEAT_SECONDS)
        delays.append(time.perf_counter() - due)
    running.result()
    return sorted(delays)


def main() -> None:
    source = prepare(WORD_COUNT.data, DATA_DIR, 1.0, 1)
    for loop in (asyncio, uvloop):
        with tempfile.TemporaryDirectory(dir=DATA_DIR) as folder:
            delays = loop.run(lateness(source, folder))
        verdict = "met" if delays[-1] <= TARGET_SECONDS else "MISSED"
        print(
            f"{loop.__name__}: of {len(delays)} beats, 99% were under "
            f"{1000 * delays[len(delays) * 99 // 100]:.1f} ms late and the worst "
            f"{1000 * delays[-1]:.1f} ms; target {1000 * TARGET_SECONDS:g} ms {verdict}"
        )


if __name__ == "__main__":
    main()
