"""The formats of `--input-format` other than BSON."""

import gzip
import struct
import threading

import pytest
from support import aiomr, parts, write

from aiostream_mr.errors import InputError
from aiostream_mr.formats.lines import at_most
from aiostream_mr.formats.pairs import Pairs, Types, Writable
from aiostream_mr.formats.sequence.writer import write_pairs
from aiostream_mr.input.formats.registry import input_format
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Piece
from aiostream_mr.storage.files import ITERABLE

XML = b"""<?xml version="1.0"?><!DOCTYPE rows>
<rows><!-- <row>it's > not</row> --><row>a\r\nb</row><rowCount>3</rowCount>
<row id="1>" note='</row>' /><![CDATA[<row>]]> 1 < 2
<row
><row>inner</row><![CDATA[</row>]]></row ></rows>"""
ROWS = b"""<row>a b</row>
<row id="1>" note='</row>' />
<row ><row>inner</row><![CDATA[</row>]]></row >
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, data, block_bytes):
    piece, stop = Piece(ITERABLE, 0, None), threading.Event()
    records = input_format(name).open(at_most(block_bytes, [data]), piece, ReadOptions(name), stop)
    return b"".join(map(bytes, records.rest()))


def map_only(name, *flags, **options):
    words = ("--input-format", name, "--reducers", 0, "--output", "out", *flags)
    return aiomr("run", *words, **options)


def sized(content):
    return len(content).to_bytes(4) + content


@pytest.mark.kernels
def test_elements_are_found_wherever_blocks_end():
    for block_bytes in range(1, len(XML)):
        assert read("xml:row", XML, block_bytes) == ROWS


@pytest.mark.kernels
def test_an_unclosed_element_is_an_error():
    with pytest.raises(InputError, match=r"offset 6: .* never closed"):
        read("xml:row", b"<row/><row>a", 100)


CASES = {
    "xml:row": (XML, ROWS),
    "xml:<a>,</a>": (b"x<a>1\n2</a>\n", b"<a>1 2</a>\n"),
    "keyvalue": (b"a\tb\tc\r\nalone\n", b"a\tb\tc\nalone\t\n"),
    "keyvalue:=": (b"a=b=c\n", b"a\tb=c\n"),
    "typedbytes": (b"\x03" + struct.pack(">i", -5) + b"\x07" + sized(b"a\nb"), b"-5\ta b\n"),
    "auto": (b"plain\r\n", b"plain\n"),
}


@pytest.mark.parametrize("source", ["in", "in.gz", "-"])
@pytest.mark.parametrize("name", CASES)
def test_each_record_is_one_line_however_input_is_shared(name, source):
    data, lines = (each * 3000 for each in CASES[name])
    write("in", data)
    write("in.gz", gzip.compress(data))
    map_only(name, "--input", source, "--split-size", len(lines) // 3, stdin=data)
    assert b"".join(parts()) == lines and len(parts()) > 1


@pytest.mark.parametrize("name", ["sequence", "auto"])
def test_sequence_files_are_cut_and_printed(name):
    pairs = b"".join(sized(struct.pack(">i", n)) + sized(b"v\n" * 50) for n in range(3000))
    blocks = write_pairs(
        Pairs(iter([memoryview(pairs)]), Types(Writable.INT, Writable.TEXT)), None, by_block=False
    )
    write("in", b"".join(map(bytes, blocks)))
    map_only(name, "--input", "in", "--split-size", "100K")
    assert b"".join(parts()) == b"".join(b"%d\t%b\n" % (n, b"v " * 50) for n in range(3000))
    assert len(parts()) > 1


def test_nline_gives_each_task_its_lines():
    write("in", b"1\n2\r2\n3\r\n4\n5")
    map_only("nline:2", "--input", "in")
    assert parts() == [b"1\n2\r2\n", b"3\n4\n", b"5\n"]
    aiomr("check", "--input", "in", "--input-format", "nline:2", "--mapper", "head -1")


@pytest.mark.parametrize(
    ("words", "status", "problem"),
    [
        (["parquet"], 2, "must be text, csv"),
        (["nline:0"], 2, "must be text, csv"),
        (["xml:<a>"], 2, "must be text, csv"),
        (["bson", "--header"], 2, "--header cannot be used"),
        (["auto", "--encoding", "latin1"], 2, "--encoding cannot be used"),
        (["xml:a", "--record-delimiter", ";"], 2, "--record-delimiter cannot be used"),
        (["nline:2", "--split-size", "1M"], 2, "--split-size cannot be used"),
        (["nline:2"], 1, "needs a plain, regular file"),
        (["sequence"], 1, "cannot be read from a pipe"),
        (["typedbytes"], 1, "input /dev/stdin"),
    ],
)
def test_what_makes_no_sense_is_refused(words, status, problem):
    assert problem in map_only(*words, stdin=b"text\n", status=status).stderr
