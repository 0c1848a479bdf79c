"""The engine's peak RSS stays within --memory, plus 64 MiB, plus twice the longest record."""

import lzma
import os
import subprocess
import sys

import pytest
from support import parts, write

from aiostream_mr.blocks import MIB

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc"),
]
MEASURED = """
import sys
from aiostream_mr.cli.main import dispatch
status = dispatch(sys.argv[1:])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


def peak_mib(*words, budget=32):
    flags = ["run", "--quiet", "--input", "in", "--output", "out", "--memory", f"{budget}M"]
    argv = [sys.executable, "-c", MEASURED, *flags, *map(str, words)]
    return int(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout) / 1024


@pytest.mark.parametrize("flags", [["--mapper", "cat", "--reducer", "cat"], ["--sort=-k2,2n"]])
def test_huge_records_on_many_workers(flags):
    records = [b"k%d\t%d\t" % (n, n) + b"%d" % n * 70 * MIB + b"\n" for n in range(4)]
    write("in/a", records[3] + records[1])
    write("in/b", records[0] + records[2])
    assert peak_mib("--workers", 8, "--reducers", 3, *flags) < 32 + 64 + 2 * 70
    assert b"".join(parts()) == b"".join(records)


def test_many_xz_encoders():
    lines = b"".join(b"%07d%s\n" % (number, b"x" * 200) for number in range(160_000))
    write("in", lines)
    assert peak_mib("--workers", 16, "--reducers", 16, "--compress", "xz") < 32 + 64
    assert b"".join(map(lzma.decompress, parts())) == lines


def test_many_files():
    os.mkdir("in")
    for number in range(12_000):
        write(f"in/{number}", b"%05d\n" % number)
    # A run for each file would take about 3 KiB, and pass this.
    assert peak_mib(budget=16) < 16 + 48
    assert parts() == [b"".join(b"%05d\n" % number for number in range(12_000))]
