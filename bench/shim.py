"""How long the shim's `fs` calls take, from the launcher's start to its exit."""

import statistics
import subprocess
import sys
import tempfile
import time

RUNS, TARGET_SECONDS = 15, 0.1
CALLS = ("-mkdir -p /in", "-put -f {home}/bin /in", "-ls -R /", "-text /in/bin/*", "-rm -r -f /in")


def main() -> None:
    seconds: dict[str, list[float]] = {call: [] for call in CALLS}
    with tempfile.TemporaryDirectory() as home:
        install = [sys.executable, "-m", "aiostream_mr", "shim", home]
        subprocess.run(install, check=True, capture_output=True)
        for call in CALLS * RUNS:
            words = [word.format(home=home) for word in call.split()]
            start = time.perf_counter()
            subprocess.run([f"{home}/bin/hadoop", "fs", *words], check=True, capture_output=True)
            seconds[call].append(time.perf_counter() - start)
    for call, times in seconds.items():
        median = statistics.median(times)
        verdict = "met" if median <= TARGET_SECONDS else "MISSED"
        print(f"fs {call.split()[0]:<7} {median:.3f} s; target {TARGET_SECONDS:g} s {verdict}")


if __name__ == "__main__":
    main()
