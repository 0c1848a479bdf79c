"""Made-up records. Each generator but `fastq` yields blocks of whole lines without end.

Records are built as rows of a byte matrix, padded with NULs that `lines` drops.
"""

import itertools
import string
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator as Random
from numpy.typing import NDArray

Column = NDArray[np.uint8]
Numbers = NDArray[np.int64]

ROWS = 100_000
# Repeats give the letters roughly their weights in English.
LETTERS = "eeeeeeeetttttaaaaaooooiiiinnnnsssshhhrrrdddllcumwfgypbvkjxqz"
ALPHANUMERIC = string.ascii_letters + string.digits


def lines(*columns: Column | bytes) -> bytes:
    """Join columns side by side. A `bytes` column is the same in every row."""
    rows = next(len(column) for column in columns if not isinstance(column, bytes))
    arrays = [
        np.broadcast_to(np.frombuffer(column, np.uint8), (rows, len(column)))
        if isinstance(column, bytes)
        else column
        for column in columns
    ]
    return np.hstack(arrays).tobytes().translate(None, b"\0")


def letters(random: Random, width: int, alphabet: str = ALPHANUMERIC, rows: int = ROWS) -> Column:
    table = np.frombuffer(alphabet.encode(), np.uint8)
    return table[random.integers(len(table), size=(rows, width), dtype=np.uint8)]


def decimal(numbers: Numbers) -> Column:
    powers = 10 ** np.arange(len(str(numbers.max())))[::-1]
    digits = (numbers[:, None] // powers % 10 + ord("0")).astype(np.uint8)
    digits[:, :-1] *= numbers[:, None] >= powers[:-1]
    return digits


def one_of(random: Random, choices: str, rows: int = ROWS) -> Column:
    table = np.array(choices.encode().split())
    return table.view(np.uint8).reshape(len(table), -1)[random.integers(len(table), size=rows)]


def vocabulary(random: Random, count: int) -> Column:
    """Return distinct words, commonest first. As in real text, common words are short."""
    spare = 2 * count
    words = letters(random, 14, LETTERS, spare)
    lengths = 1.5 + 1.1 * np.log10(np.arange(1, spare + 1)) + random.exponential(1.2, spare)
    words *= np.arange(1, 15) <= lengths[:, None]
    _, firsts = np.unique(words.view("S14"), return_index=True)
    return words[np.sort(firsts)[:count]]


def zipf(random: Random, count: int, skew: float = 1.0) -> Iterator[Numbers]:
    """Yield batches of ranks below count, each as likely as 1 / rank ** skew."""
    cumulative = np.cumsum(np.arange(1, count + 1) ** -skew)
    while True:
        yield np.searchsorted(cumulative, random.random(ROWS) * cumulative[-1])


def text(random: Random) -> Iterator[bytes]:
    """Lines of about twelve words, Zipf over 500,000."""
    words = vocabulary(random, 500_000)
    for ranks in zipf(random, len(words)):
        gaps = np.where(random.random((ROWS, 1)) < 1 / 12, ord("\n"), ord(" ")).astype(np.uint8)
        gaps[-1] = ord("\n")
        yield lines(words[ranks], gaps)


def tera(random: Random) -> Iterator[bytes]:
    """100-byte records with 10-byte random keys."""
    while True:
        yield lines(letters(random, 10), b"\t", letters(random, 88), b"\n")


def urls(random: Random) -> Iterator[bytes]:
    """URL, status and size. The URLs share about 40 bytes, and some pages are popular."""
    count = 1_000_000
    words = vocabulary(random, 5_000)
    sections = one_of(random, "books garden games kitchen music outdoor tools toys", count)
    names = words[random.integers(len(words), size=count)]
    ids = decimal(random.integers(10**6, size=count))
    site = b"https://www.example.com/catalog/products/"
    for ranks in zipf(random, count, skew=0.7):
        url = (site, sections[ranks], b"/", names[ranks], b"-", ids[ranks], b".html")
        status = one_of(random, "200 200 200 200 200 200 200 304 404 500")
        size = decimal(random.lognormal(9, 1, ROWS).astype(np.int64))
        yield lines(*url, b"\t", status, b"\t", size, b"\n")


def sessions(random: Random) -> Iterator[bytes]:
    """User, time, duration, action and request id, for 20,000 users of skewed activity."""
    users = decimal(random.choice(10**7, 20_000, replace=False))
    for ranks in zipf(random, len(users)):
        time = decimal(1_700_000_000_000 + random.integers(30 * 86_400_000, size=ROWS))
        duration = decimal(random.exponential(800, ROWS).astype(np.int64))
        action = one_of(random, "view view view view click click search cart buy")
        request = letters(random, 12, "0123456789abcdef")
        fields = (users[ranks], b"\t", time, b"\t", duration, b"\t", action, b"\t", request)
        yield lines(b"user", *fields, b"\n")


def hot_key(random: Random) -> Iterator[bytes]:
    """Like `tera`, but one key holds 99% of the records."""
    while True:
        keys = letters(random, 10)
        keys[random.random(ROWS) < 0.99] = ord("h")
        yield lines(keys, b"\t", letters(random, 88), b"\n")


def ascending(random: Random, step: int = 1) -> Iterator[bytes]:
    for first in itertools.count(5 * 10**11, step * ROWS):
        yield lines(decimal(first + step * np.arange(ROWS)), b"\t", letters(random, 86), b"\n")


def descending(random: Random) -> Iterator[bytes]:
    return ascending(random, step=-1)


def all_equal(random: Random) -> Iterator[bytes]:
    return itertools.repeat(next(tera(random))[:100] * ROWS)


def long_records(random: Random) -> Iterator[bytes]:
    """Records of 1 MiB."""
    while True:
        yield lines(letters(random, 10, rows=4), b"\t", letters(random, 2**20 - 12, rows=4), b"\n")


def long_prefix(random: Random) -> Iterator[bytes]:
    """Keys that differ only after 500 bytes."""
    prefix = letters(random, 500, rows=1).tobytes()
    while True:
        yield lines(prefix, letters(random, 10), b"\t", letters(random, 8), b"\n")


def python_sources(random: Random) -> Iterator[bytes]:
    """Real text: this interpreter's standard library, repeated if more is wanted."""
    sources = Path(sysconfig.get_path("stdlib")).rglob("*.py")
    paths = sorted(path for path in sources if "site-packages" not in path.parts)
    for index in itertools.cycle(random.permutation(len(paths))):
        # aiomr tidies CRLF and the peers do not; awk cannot hold a NUL.
        yield paths[index].read_bytes().translate(None, b"\r\0") + b"\n"


def reads(random: Random, genome: Column, rows: int) -> bytes:
    """FASTQ reads of 100 to 150 bases from either strand, with 0.5% of the bases wrong."""
    starts = random.integers(len(genome) - 149, size=rows)
    bases = np.lib.stride_tricks.sliding_window_view(genome, 150)[starts]
    flipped = random.random(rows) < 0.5
    bases[flipped] = 3 - bases[flipped, ::-1]
    wrong = random.random(bases.shape) < 0.005
    bases[wrong] = (bases[wrong] + random.integers(1, 4, size=wrong.sum())) % 4
    kept = np.arange(150) < random.integers(100, 151, size=(rows, 1))
    sequence = np.frombuffer(b"ACGT", np.uint8)[bases] * kept
    # As in real files, a quality line may start with @ or +, like a name or a separator.
    quality = letters(random, 150, "IIIIIIIIIIIIHHHHGGGFFFEDCBA@@?<5+", rows) * kept
    tile = decimal(random.integers(1101, 1129, size=rows))
    x, y = (decimal(random.integers(1000, 32_000, size=rows)) for _ in "xy")
    name = (b"@K00188:264:HG3WJBBXX:1:", tile, b":", x, b":", y, b" 1:N:0:ATCACGTT")
    return lines(*name, b"\n", sequence, b"\n+\n", quality, b"\n")


def fastq(random: Random, size: int) -> bytes:
    """About `size` bytes of reads, from a random genome that they cover 20 times."""
    count = max(size // 310, 1)  # The mean read has 125 bases in 310 bytes.
    genome = random.integers(4, size=max(count * 125 // 20, 150), dtype=np.uint8)
    return b"".join(reads(random, genome, min(ROWS, left)) for left in range(count, 0, -ROWS))


def three_lines(random: Random) -> Iterator[bytes]:
    return itertools.repeat(b"the quick brown fox\njumps over\nthe lazy dog\n")
