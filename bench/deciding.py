"""How long --cache takes to decide what it may reuse, with the current folder as the project.

The arguments are the mapper and the reducer. Nothing is written to the folder.
"""

import statistics
import sys
import tempfile
import time
from typing import Any

from aiostream_mr import Job, run_sync
from aiostream_mr.recovery.resume.fingerprint import Fingerprints

RUNS, TARGET_SECONDS = 5, 0.5


def main() -> None:
    mapper, reducer = (*sys.argv[1:], "cat", "cat")[:2]
    take, seconds = Fingerprints.take, []

    async def timed(*arguments: Any) -> None:
        began = time.perf_counter()
        await take(*arguments)
        seconds.append(time.perf_counter() - began)

    Fingerprints.take = timed
    with tempfile.TemporaryDirectory() as folder:
        places = {"output": f"{folder}/out", "cache": f"{folder}/cache"}
        job = Job(inputs=b"", mapper=mapper, reducer=reducer, overwrite=True, **places)
        for _ in range(RUNS):
            run_sync(job, on_event=lambda event: hasattr(event, "text") and print(event.text))
    verdict = "met" if max(seconds) <= TARGET_SECONDS else "MISSED"
    print(
        f"deciding took {statistics.median(seconds):.2f} s, and at worst {max(seconds):.2f} s; "
        f"target {TARGET_SECONDS} s {verdict}"
    )


if __name__ == "__main__":
    main()
