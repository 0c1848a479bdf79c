"""`--output-format bson`, which needs no server."""

import gzip
import json
from pathlib import Path

import bson
import pytest
from bson_support import FAILS_ONCE, document, every_type, numbered
from support import aiomr, entries, parts, write

from aiostream_mr import Job
from aiostream_mr.errors import RecordError
from aiostream_mr.formats.bson.encoder import encoded
from aiostream_mr.urls import redacted

pytestmark = pytest.mark.usefixtures("here")
BSON = ("--output-format", "bson")
COPY = ("run", "in.bson", "--input-format", "bson", "-m", "cat", "--reducers", 0, *BSON)


@pytest.mark.parametrize(
    ("words", "result"),
    [
        ((), lambda done: done.stdout),
        (("-o", "a.bson"), lambda _: Path("a.bson").read_bytes()),
        (("-o", "a.bson.gz"), lambda _: gzip.decompress(Path("a.bson.gz").read_bytes())),
        (
            ("-o", "out", "--compress", "gzip"),
            lambda _: b"".join(
                gzip.decompress(part.read_bytes()) for part in sorted(Path("out").glob("*.bson.gz"))
            ),
        ),
    ],
)
def test_a_dump_comes_back_byte_for_byte(words, result):
    dump = b"".join(every_type()) + document(b"\x0az\0\x0a_id\0")
    write("in.bson", dump)
    assert result(aiomr(*COPY, "--split-size", 1000, *words)) == dump


def test_longs_can_be_plain_numbers():
    write("in.bson", bson.encode({"n": bson.Int64(7)}))
    assert "bson:relaxed" in aiomr(*COPY).stderr
    assert aiomr(*COPY, "--input-format", "bson:relaxed").stdout == bson.encode({"n": 7})


def test_a_large_part_keeps_its_order_across_processes():
    lines = [json.dumps({"n": f"{n:05}", "pad": "x" * 500}) for n in range(8000)]
    write("in", "\n \n".join(reversed(lines)) + "\t\r\n")
    aiomr("run", "in", "-o", "out", "--workers", 2, *BSON)
    assert entries("out") == ["_SUCCESS", "part-00000.bson"]
    assert bson.decode_all(parts()[0]) == list(map(json.loads, lines))


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b'key\t{"a":1}', "not JSON at character 1"),
        (b'{"a":1}{"a":2}', "not JSON at character 8"),
        (b"[1]", "an array"),
        (b'{"$oid":"65f000000000000000000000"}', "single value"),
        (b'{"a":{"$oid":"x"}}', r"'x' is no valid \$oid"),
        (b'{"a":{"$date":"today"}}', r"no valid \$date"),
        (b'{"a":{"$numberLong":1.5}}', r"no valid \$numberLong"),
        (b'{"a":9223372036854775808}', "64 bits"),
        (b'{"a\\u0000":1}', "NUL"),
        (b'{"a":"\xff"}', "utf-8"),
        (b'{"a":"\\ud800"}', "surrogate"),
        pytest.param(b'{"a":' * 1_000_000, "too deeply", id="deep"),
        pytest.param(b'{"a":"%b"}' % (b"x" * 2**24), "limit is 16 MiB", id="large"),
    ],
)
def test_a_line_that_is_no_document_says_why(line, problem):
    with pytest.raises(RecordError, match=problem):
        encoded(line)


def test_a_bad_line_is_shown_whatever_statuses_are_allowed():
    words = ("run", "-o", "a.bson", "--ok-exit-codes", 1, *BSON)
    assert "'oops' is no document" in aiomr(*words, stdin=b"{}\noops\n", status=1).stderr
    assert entries() == []


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (("--output-format", "xml"), "text or bson"),
        (("-o", "a.bson"), "add --output-format bson"),
        (("-o", "out", "--partition-by", 1, *BSON), "cannot write BSON"),
    ],
)
def test_contradictions_are_refused(words, problem):
    assert problem in aiomr("run", *words, status=2).stderr


def test_resume_does_not_take_kept_text_for_bson():
    write("a", numbered(1)), write("b", numbered(2))
    words = ("run", "a", "b", "-m", FAILS_ONCE, "--reducers", 0, "--resume", "-o", "out")
    words += ("--workers", 2)
    aiomr(*words, status=1)
    aiomr(*words, *BSON)
    assert bson.decode_all(b"".join(parts())) == [{"n": 0}, {"n": 0}, {"n": 1}]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("mongodb+srv://me:SECRET@host/db.c?tls=true", "mongodb+srv://host/db.c"),
        ("mongodb://me:SECRET@a:1,[::1]:2/db.c", "mongodb://a:1,[::1]:2/db.c"),
        ("mongodb://a:1,b:2/db.c?tlsCertificateKeyFilePassword=S@ECRET", "mongodb://a:1,b:2/db.c"),
        ("mongodb://me:12/S?E@C:RET@host/db.c?SECRET", "mongodb://host/db.c"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert f"output={shown}," in repr(Job(output=url))
    assert redacted(f"uri={url} and") == f"uri={shown} and"
