"""Turns a generator into input files, once for each size and seed."""

import bz2
import gzip
import math
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench import generators

DISK_DIR = Path(f"/var/tmp/aiomr-bench-{os.getuid()}")
DATA_DIR = Path("/dev/shm", DISK_DIR.name) if Path("/dev/shm").is_dir() else DISK_DIR


class Dataset(NamedTuple):
    generate: Callable[..., Iterator[bytes] | bytes]
    mib: float  # 0 takes the generator's first block, at any scale.
    on_disk: bool = False
    gzipped: bool = False
    bzipped: bool = False  # As one stream, which is what the bzip2 program writes.
    files: int = 1  # More than one makes a folder.
    whole: bool = False  # The generator is told the size, and returns one file, which is not cut.


def take(blocks: Iterator[bytes], size: int, pieces: int) -> Iterator[tuple[int, bytes]]:
    """Cut about `size` bytes into equal pieces of whole lines. Yield (piece, some of its bytes)."""
    block, start, taken = b"", 0, 0
    for piece in range(pieces):
        while (wanted := size * (piece + 1) // pieces - taken) > 0:
            if start == len(block):
                block, start = next(blocks), 0
            end = block.find(b"\n", start + wanted - 1) + 1 or len(block)
            yield piece, block[start:end]
            taken += end - start
            start = end


def prepare(data: Dataset, folder: Path, scale: float, seed: int) -> Path:
    """Return the data's file or folder, generating it unless it is cached."""
    random = np.random.default_rng(seed)
    size = math.ceil(data.mib * scale * 2**20) or len(next(data.generate(random)))
    version = zlib.crc32(Path(generators.__file__).read_bytes())
    name = f"{data.generate.__name__}-{data.files}x{size // data.files}-seed{seed}-{version:08x}"
    suffix = ".gz" if data.gzipped else ".bz2" if data.bzipped else ".txt"
    cached = folder / name if data.files > 1 else folder / (name + suffix)
    if cached.exists():
        return cached

    # An interrupted run must not leave a short input under the cached name.
    partial = folder / f"{name}.partial"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    if data.whole:
        pieces = [(0, data.generate(random, size))]
    else:
        pieces = take(data.generate(random), size, data.files)
    if data.bzipped:
        pieces = [(0, bz2.compress(b"".join(block for _, block in pieces)))]
    elif data.gzipped and data.files == 1:  # One member, as gzip writes, which cannot be cut.
        pieces = [(0, b"".join(block for _, block in pieces))]
    for piece, block in pieces:
        with (partial / f"{piece:05}{suffix}").open("ab") as file:
            file.write(gzip.compress(block, 6, mtime=0) if data.gzipped else block)
    if data.files > 1:
        return partial.rename(cached)
    next(partial.iterdir()).rename(cached)
    partial.rmdir()
    return cached
