"""Runs one pipeline in bash and then in aiomr, checks that they agree, and shows both times."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from itertools import cycle
from pathlib import Path

PIPELINE = "tr -cs A-Za-z '\\n' < text | tr A-Z a-z | sort | uniq -c | sort -rn | head -5"
MEGABYTES = int(sys.argv[1]) if sys.argv[1:] else 40


def write_text(path):
    """Real text that every machine has: the source of Python's own modules."""
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    with path.open("wb") as text:
        for module in cycle(modules):
            text.write(module.read_bytes())
            if text.tell() >= MEGABYTES * 10**6:
                return


def timed(command, folder):
    began = time.perf_counter()
    env = {**os.environ, "LC_ALL": "C"}  # In which sort is fastest.
    output = subprocess.check_output([*command, PIPELINE], cwd=folder, env=env, text=True)
    return output, time.perf_counter() - began


with tempfile.TemporaryDirectory() as folder:
    write_text(Path(folder, "text"))
    print(f"The commonest words in {MEGABYTES} MB of text:\n\n    {PIPELINE}\n", flush=True)
    expected, bash_seconds = timed(["bash", "-c"], folder)
    output, seconds = timed([sys.executable, "-m", "aiostream_mr", "sh", "--quiet"], folder)
if output != expected:
    sys.exit(f"They disagree. bash printed:\n{expected}aiomr printed:\n{output}")
print(output)
print(f"bash      {bash_seconds:5.2f} s")
print(f"aiomr sh  {seconds:5.2f} s, with the same output: {bash_seconds / seconds:.1f}x the speed")
