"""However a file is saved and shared out, the result is that of the uncut pipeline."""

import csv
import io
import json
import random
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple

import pytest
from input_support import BOM, KIB, MIB, PACKERS, piped, ran, shell
from support import write

from aiostream_mr import RecordError
from aiostream_mr.formats.csv_rows import folded, unfolded
from aiostream_mr.formats.record_ends_kernel import RowScanner

pytestmark = pytest.mark.usefixtures("here")

WORDS = "the ferry left at noon and came back with nine more sheep than it took".split()  # noqa: SIM905


def words(rng, most=12):
    return " ".join(rng.choices(WORDS, k=rng.randint(2, most)))


def letters(rng, alphabet, count):
    return "".join(rng.choices(alphabet, k=count))


def some_lines(rng, start="", least=1):
    return "".join(f"{start}{words(rng)}\n" for _ in range(rng.randint(least, 7)))


def row(rng, number):
    return f"{number}\tshop{rng.randrange(7)}\t{rng.randrange(999)}.50\t{words(rng)}\n"


def call(rng, number):
    return f"chr{rng.randint(1, 22)}\t{number}\t{letters(rng, 'ACGT', 40)}\t0/{rng.randrange(2)}\n"


def bare_row(rng, number):
    return f"{number},{words(rng, 30)},t{rng.randrange(9)}\n"


def quoted_row(rng, number):
    inner = "".join(f"\n{n},{words(rng)},t1" for n in range(rng.randrange(6)))
    return f'{number},"a ""{words(rng)}""{inner}",t{rng.randrange(9)}\n'


def read(rng, name):
    size = rng.randint(30, 90)
    return f"@r{name}\n{letters(rng, 'ACGT', size)}\n+\n{letters(rng, '@+FG', size)}\n"


def sequence(rng, number):
    lines = (letters(rng, "ACGT", 60) + "\n" for _ in range(rng.randint(1, 9)))
    return f">seq{number} {words(rng)}\n{''.join(lines)}"


def log_entry(rng, number):
    trace = "java.io.IOException: gone\n" + some_lines(rng, "\tat ") + "Caused by: rain\n"
    first = f"2026-03-01 10:{number % 60:02}:00 WARN {words(rng)}\n"
    return first + (trace if rng.random() < 0.6 else "")


def message(rng, number):
    top = f"From u{number}@example.org Mon Mar  2 10:00:00 2026\nSubject: {words(rng)}\n\n"
    return f"{top}{some_lines(rng)}\n>From here on\n{some_lines(rng)}\n"


def joining(starts):
    """Return a mapper that prints each record on one line, given the test for its first line."""
    return f"""{starts} && NR > 1 {{ print "" }} {{ printf "%s|", $0 }} END {{ print "" }}"""


EACH_LINE = "{ print length, $0 }"
PARAGRAPHS = """BEGIN { RS = "" } { gsub(/\\n/, "|"); print }"""
NAMING = """BEGIN { FS = "\\t" } name { print name, $0; next } NF == 4 { name = $2; print }"""
# A row has ended once its quotes are paired.
CSV_ROWS = """{ printf "%s|", $0; quotes += gsub(/"/, "") } quotes % 2 == 0 { print "" }"""


class Kind(NamedTuple):
    name: str  # Of the file.
    record: Callable[[random.Random, int], str]
    awk: str  # What it prints changes if a record is cut, or the header is lost.
    top: Callable[[random.Random], str] = lambda rng: ""
    settings: dict[str, object] = {}  # noqa: RUF012


HEADER = {"header": True}
KINDS = [
    Kind("plain.txt", lambda rng, n: f"{words(rng, 30)}\n", EACH_LINE),
    Kind("objects.jsonl", lambda rng, n: json.dumps({"id": n, "s": words(rng)}) + "\n", EACH_LINE),
    Kind("headerless.tsv", row, EACH_LINE),
    Kind("titled.tsv", row, NAMING, lambda rng: "Sales\n\nid\tshop\tsum\tnote\n", HEADER),
    Kind("calls.vcf", call, NAMING, lambda rng: "##a=b\n##c=d\n#CHROM\tPOS\tREF\tS1\n", HEADER),
    Kind("quoted.csv", quoted_row, CSV_ROWS, lambda rng: "id,note,tag\n", HEADER),
    Kind("quoted-headerless.txt", quoted_row, CSV_ROWS),
    Kind(
        "late-quote.csv",
        quoted_row,
        CSV_ROWS,
        lambda rng: "id,note,tag\n" + "".join(bare_row(rng, n) for n in range(1000)),
        HEADER,
    ),
    Kind("reads.fq", read, joining("NR % 4 == 1")),
    Kind(
        "mates.fq", lambda rng, n: read(rng, f"{n}/1") + read(rng, f"{n}/2"), joining("NR % 8 == 1")
    ),
    Kind("genes.fa", sequence, joining("/^>/")),
    Kind("paragraphs.txt", lambda rng, n: some_lines(rng) + "\n", PARAGRAPHS),
    Kind("traces.log", log_entry, joining("/^2026/")),
    Kind("inbox.mbox", message, joining("/^From /")),
    Kind(
        "marked.txt",
        lambda rng, n: f"{words(rng)} BEGIN\n{some_lines(rng)}",
        joining("/BEGIN$/"),
        settings={"record_start": ".* BEGIN$"},
    ),
    Kind(
        "triples.txt",
        lambda rng, n: "".join(f"{words(rng)}\n" for _ in range(3)),
        joining("NR % 3 == 1"),
        settings={"record_lines": 3},
    ),
    Kind(
        "delimited.txt",
        lambda rng, n: some_lines(rng) + "\n" * rng.randint(1, 3),
        PARAGRAPHS,
        settings={"record_delimiter": "\n\n"},
    ),
]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)


def text_of(kind, rng, size):
    """Past the part that is sampled, records repeat, since that is quicker."""
    pieces, total = [kind.top(rng)], 0
    while total < min(size, 100 * KIB):
        pieces.append(kind.record(rng, len(pieces)))
        total += len(pieces[-1])
    pieces += rng.choices(pieces[1:], k=(size - total) * len(pieces) // total)
    return "".join(pieces).encode()


def check_against_pipeline(kind, text, rng, codec, is_piped, split_size):
    is_crlf, has_bom = rng.random() < 0.4, rng.random() < 0.3
    if "record_delimiter" in kind.settings:  # Then no byte is tidied.
        is_crlf = has_bom = False
    saved = BOM * has_bom + (text.replace(b"\n", b"\r\n") if is_crlf else text)
    saved = PACKERS[codec](saved) if codec else saved
    # From a shell script, so that the file alone must show where it can be cut.
    write("mapper.awk", kind.awk)
    write("mapper", '#!/bin/bash\nawk -f "$PROGRAM"\n').chmod(0o755)
    settings = {
        "mapper": "./mapper",
        "env": {"PROGRAM": "mapper.awk"},
        "reducers": 0,
        "workers": rng.randint(2, 6),
        "split_size": split_size,
        **kind.settings,
    }
    if is_piped:
        with piped(saved, rng.choice([1000, 64 * KIB, MIB])) as path:
            done = ran(path, **settings)
    else:
        done = ran(write(kind.name, saved), **settings)

    trial = f"{codec=} {is_piped=} {is_crlf=} {has_bom=} {settings}"
    assert done.output.split(b"\n") == shell("awk -f mapper.awk", text).split(b"\n"), trial
    assert done.map_tasks > 1, trial


@each_kind
def test_any_split_size_gives_the_pipelines_result(kind):
    rng = random.Random(kind.name)
    text = text_of(kind, rng, 150 * KIB)
    for is_packed, is_piped in (False, False), (False, True), (True, False), (True, True):
        codec = rng.choice(list(PACKERS)) if is_packed else None
        check_against_pipeline(kind, text, rng, codec, is_piped, rng.randint(12 * KIB, 60 * KIB))


@each_kind
def test_default_splits_give_the_pipelines_result(kind):
    rng = random.Random(f"default {kind.name}")
    text = text_of(kind, rng, rng.randint(4400 * KIB, 4800 * KIB))
    check_against_pipeline(kind, text, rng, None, False, "auto")
    check_against_pipeline(kind, text, rng, rng.choice([None, "lz4", "zstd"]), True, "auto")


def random_csv(rng, separator):
    """Return rows with quotes in any position, and the csv module's idea of where each ends."""
    text = letters(rng, ['"', '"', '""', separator, "\n", "a", "b ", "\v", "\x0e", "\x0f"], 60)
    lines = [line + "\n" for line in text.split("\n")]
    # The sentinel is a row of its own unless a quote is still open.
    reader = csv.reader(io.StringIO("".join(lines) + "end\n", newline=""), delimiter=separator)
    last_lines = [reader.line_num for _ in reader][:-1]
    line_ends = [0, *accumulate(map(len, lines))]
    return "".join(lines).encode(), [line_ends[number] for number in last_lines]


def in_blocks(rng, data):
    cuts = sorted({0, len(data), *rng.choices(range(len(data) + 1), k=rng.choice([0, 3, 60]))})
    return [memoryview(data[start:end]) for start, end in pairwise(cuts)]


def ends_found(scanner, rng, data, skipped):
    for block in in_blocks(rng, data[:skipped]):
        scanner.skip(block)
    at = skipped
    for block in in_blocks(rng, data[skipped:]):
        while end := scanner.record_end(block):
            at, block = at + end, block[end:]
            yield at
        at += len(block)


@pytest.mark.kernels
@pytest.mark.parametrize("separator", ",;\t")
def test_rows_end_where_the_csv_module_ends_them(separator):
    rng = random.Random(separator)
    for _ in range(300):
        data, ends = random_csv(rng, separator)
        skipped = rng.choice([0, rng.randrange(len(data))])
        scanner = RowScanner(ord(separator))

        found = list(ends_found(scanner, rng, data, skipped))

        assert found == [end for end in ends if end > skipped], data
        assert scanner.is_quoted == (len(data) not in ends), data


@pytest.mark.kernels
@pytest.mark.parametrize("count", [1, 3, 8])
def test_counted_records_end_at_multiples_of_their_lines(count):
    rng = random.Random(count)
    for _ in range(40):
        data = letters(rng, rng.choice(['\n"a,', "\n"]), 700).encode()
        ends = [at + 1 for at, byte in enumerate(data) if byte == ord("\n")][count - 1 :: count]
        skipped = rng.randrange(len(data))

        found = list(ends_found(RowScanner(-1, count), rng, data, skipped))

        assert found == [end for end in ends if end > skipped]


@pytest.mark.kernels
@pytest.mark.parametrize("separator", ",;\t")
def test_folding_makes_each_row_one_line_and_can_be_undone(separator):
    rng, refused = random.Random(separator), 0
    for _ in range(300):
        data, ends = random_csv(rng, separator)
        blocks = map(bytes, folded(iter(in_blocks(rng, data)), separator.encode()))
        if len(data) not in ends:
            with pytest.raises(RecordError, match="never closed"):
                list(blocks)
            refused += 1
            continue

        lines = [memoryview(line + b"\n") for line in b"".join(blocks).split(b"\n")[:-1]]

        rows = [data[start:end] for start, end in pairwise([0, *ends])]
        assert list(map(bytes, unfolded(iter(lines)))) == rows
    assert 30 < refused < 270
