"""What the tests of whole jobs share."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

AIOMR = [sys.executable, "-m", "aiostream_mr"]
SUM = """awk -F'\\t' '$1"" != k && NR > 1 {print k "\\t" n; n = 0} {k = $1 ""; n += $2}
END {if (NR) print k "\\t" n}'"""
WORDS = """awk '{for (i = 1; i <= NF; i++) print $i "\\t1"}'"""
# A reducer whose second task fails once, after --resume has kept the first.
FAILS_ONCE = """cat; [ $mapreduce_task_partition = 0 ] && exit
until find . -path '*/reduce-00000/manifest' | grep -q .; do sleep 0.01; done; ! mkdir tried"""


def aiomr(*words, stdin=b"", status=0, env=None, **options):
    """Run the command in the current folder, and check its exit status."""
    done = subprocess.run(
        [*AIOMR, *map(str, words)],
        input=stdin,
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=120,
        **options,
    )
    done.stderr = done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stderr
    assert "aiostream_mr/" not in done.stderr or "Traceback" not in done.stderr
    return done


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def parts(folder="out"):
    return [path.read_bytes() for path in sorted(Path(folder).glob("part-*"))]


def text(lines):
    return b"".join(line + b"\n" for line in lines)


def in_order(lines):
    return text(sorted(lines, key=lambda line: (line.partition(b"\t")[0], line)))


def entries(folder="."):
    return sorted(os.listdir(folder))


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return outcome


def holdings():
    """Return this process's children, descriptors and threads."""
    process = psutil.Process()
    return process.children(recursive=True), process.num_fds(), threading.active_count()
