"""mongodump's files as input, against pymongo's own writer of extended JSON."""

import gzip
import json
import random
import struct
import sys
from datetime import datetime

import bson
import pytest
from bson import json_util
from support import aiomr, parts, write

from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.input.formats.base import Stretch
from aiostream_mr.input.formats.registry import input_format
from aiostream_mr.storage.files import InputFile

BSON = ("--input-format", "bson")
MONGO = "com.mongodb.hadoop.mapred.BSONFileInputFormat"
VALUES = [
    *(None, True, 0, -(2**31), bson.Int64(2**63 - 1), 7.0, -0.0, 1e300, 5e-324),
    *(float("nan"), float("inf"), float("-inf"), "", 'a\n\t"\\\0é😀', b"\0\xff"),
    *(bson.Binary(b"u" * 16, 4), bson.Binary(b"old", 2), bson.Binary(b"own", 128)),
    *(bson.ObjectId(b"twelve bytes"), bson.Decimal128("1.10"), bson.Decimal128("-1E+6000")),
    *(datetime(2024, 3, 1, 12, 0, 0, 250_000), datetime(1970, 1, 1), datetime(1969, 1, 1)),
    *(bson.DatetimeMS(2**62), bson.DatetimeMS(-(2**63)), bson.Timestamp(2**32 - 1, 1)),
    *(bson.Regex("a.*", "im"), bson.Code("f()"), bson.Code("f(x)", {"x": 1})),
    *(bson.MinKey(), bson.MaxKey(), bson.DBRef("users", 7)),
]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_value(rng, depth):
    kind = rng.randrange(6 if depth else 4)
    if kind < 4:
        return rng.choice(VALUES)
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if kind == 4 else {f"ké{-number}": item for number, item in enumerate(items)}


def raw_document(*elements):
    body = b"".join(elements) + b"\0"
    return struct.pack("<i", len(body) + 4) + body


def converted(data):
    stretch = Stretch(InputFile("/a.bson", "a.bson", len(data)), 0, iter([memoryview(data)]))
    return b"".join(map(bytes, input_format("bson").as_lines(iter([stretch]))))


def numbered(count):
    documents = [{"n": number, "pad": "x" * (number % 50)} for number in range(count)]
    lines = [json.dumps(each, separators=(",", ":")).encode() + b"\n" for each in documents]
    return b"".join(map(bson.encode, documents)), b"".join(lines)


@pytest.mark.kernels
def test_every_type_comes_out_as_pymongo_would_write_it():
    rng = random.Random(3)
    documents = [{"v": value} for value in VALUES]
    documents += [{"z": random_value(rng, 3), "a": random_value(rng, 3)} for _ in range(300)]

    lines = converted(b"".join(map(bson.encode, documents))).splitlines()

    def exact(text):  # Tells 7 from 7.0, and 0.0 from -0.0.
        return repr(json.loads(text))

    expected = [
        json_util.dumps(each, json_options=json_util.RELAXED_JSON_OPTIONS) for each in documents
    ]
    assert list(map(exact, lines)) == list(map(exact, expected))


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("element", "expected"),
    [
        (b"\x08a\0\1\x08a\0\0", b'"a":true,"a":false'),
        (b"\x06a\0", b'"a":{"$undefined":true}'),
        (b"\x0ea\0\2\0\0\0s\0", b'"a":{"$symbol":"s"}'),
        (
            b"\x0ca\0\2\0\0\0c\0" + bytes(12),
            b'"a":{"$dbPointer":{"$ref":"c","$id":{"$oid":"%b"}}}' % (b"0" * 24),
        ),
        (
            b"\x03a\0" + bson.encode({"x": 1, "$id": 2, "$ref": "c"}),
            b'"a":{"x":1,"$id":2,"$ref":"c"}',
        ),
    ],
)
def test_what_pymongo_would_alter_is_kept(element, expected):
    assert converted(raw_document(element)) == b"{%b}\n" % expected


@pytest.mark.kernels
def test_a_changed_byte_gives_valid_json_or_an_error_at_its_document():
    good, rng, errors = bson.encode({"a": 1}), random.Random(4), 0
    for _ in range(600):
        damaged = bytearray(bson.encode({"v": [rng.choice(VALUES)], "w": "text"}))
        damaged[rng.randrange(4, len(damaged))] = rng.choice([0, 255, rng.randrange(20)])
        try:
            assert len(list(map(json.loads, converted(good + damaged + good).splitlines()))) == 3
        except InputError as error:
            assert error.offset == len(good)
            errors += 1
    assert errors > 100


@pytest.mark.parametrize("source", ["a.bson", "a.bson.gz", "-"])
def test_input_is_shared_among_tasks_between_documents(source):
    data, lines = numbered(3000)
    write(source.strip("-") or "unused", gzip.compress(data) if source.endswith("gz") else data)
    flags = ("--split-size", "50K", "--reducers", 0, "--mapper", "cat", "--output", "out")
    aiomr("run", "--input", source, *BSON, *flags, stdin=data)
    assert b"".join(parts()) == lines and len(parts()) == 3


@pytest.mark.parametrize("name", ["bson", "auto"])
def test_a_dumps_metadata_is_skipped(name):
    data, lines = numbered(5)
    for file in ("a.bson", "b.bson"):
        write(f"dump/{file}", data)
    for file in ("a.metadata.json", "b.metadata.json.gz", "prelude.json"):
        write(f"dump/{file}", "{}")
    write("dump/empty.bson", b"")
    done = aiomr("run", "--input", "dump", "--input-format", name, "--reducers", 0, "--pack-files")
    assert done.stdout == 2 * lines


@pytest.mark.parametrize(
    ("tail", "problem"),
    [
        (b"\x20\0\0\0\x10a", "ends inside a document"),
        (b"\x20", "ends inside a document's length"),
        (b"\xff\xff\xff\x7f" + bytes(9), "claims a length of 2147483647"),
        (bytes(9), "claims a length of 0"),
        (raw_document(b"\x02a\0\2\0\0\0\xff\0"), "utf-8"),
        (raw_document(b"\x55a\0"), "type 0x55"),
    ],
)
@pytest.mark.parametrize("flag", ["--pack-files", "--split-size=2K"])
def test_damage_is_reported_with_file_and_offset(tail, problem, flag):
    data, _ = numbered(100)
    write("dump/a.bson", data)
    write("dump/b.bson", data + tail)
    flags = ("--mapper", "cat", "--ok-exit-codes", 1, "--skip-bad-records", 5, flag)
    stderr = aiomr("run", "--input", "dump", *BSON, *flags, status=1).stderr
    assert f"b.bson at offset {len(data)}: is not valid BSON" in stderr and problem in stderr


def test_bson_read_as_text_is_refused():
    write("a.bson", numbered(1)[0])
    assert "--input-format bson" in aiomr("run", "--input", "a.bson", status=1).stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymongo", None)
    with pytest.raises(SettingsError, match=r"aiostream-mr\[bson\]"):
        input_format("bson")


def test_a_mapper_may_stop_reading_or_fail():
    data, lines = numbered(50_000)
    write("a.bson", data)
    run = ("run", "--input", "a.bson", *BSON, "--mapper")
    assert aiomr(*run, "head -1").stdout == lines.splitlines(True)[0]
    assert "mapper exited with status 3" in aiomr(*run, "head -1; exit 3", status=1).stderr


def test_bad_documents_are_set_aside_as_json(tmp_path):
    data, lines = numbered(4)
    write("a.bson", data)
    flags = ("--mapper", "awk '/:2,/ {exit 1} 1'", "--skip-bad-records", 1, "--output", "out")
    aiomr("run", "--input", "a.bson", *BSON, *flags)
    bad = lines.splitlines(True)[2]
    assert parts() == [lines.replace(bad, b"")] and (tmp_path / "out.skipped").read_bytes() == bad


def test_resume_reuses_map_tasks(tmp_path):
    data, lines = numbered(4)
    write("a.bson", data)
    run = ("run", "--input", "a.bson", *BSON, "--resume", "--output", "out")
    mapper = ("--mapper", "echo >> $HOME/starts; cat")
    aiomr(*run, *mapper, "--reducer", "false", status=1, env={"HOME": str(tmp_path)})
    aiomr(*run, *mapper, "--reducer", "cat", env={"HOME": str(tmp_path)})
    assert parts() == [lines] and (tmp_path / "starts").read_text() == "\n"


@pytest.mark.parametrize(
    "words",
    [
        ("--input", "dump", *BSON, "--mapper", 'jq_like() { grep "^{"; }; jq_like'),
        ("-input", "dump", "-inputformat", MONGO, "-mapper", "cat"),
    ],
)
def test_check_samples_documents(words):
    write("dump/a.bson", numbered(37)[0])
    write("dump/a.metadata.json", "{}")
    assert b"37 records" in aiomr("check", *words).stdout


@pytest.mark.parametrize("mapper", ["cat", "org.apache.hadoop.mapred.lib.IdentityMapper"])
def test_mongo_hadoops_format_sends_just_the_line(mapper):
    data, lines = numbered(300)
    write("dump/a.bson", data)
    write("dump/a.metadata.json", "{}")
    words = ("-D", "mapreduce.job.maps=3", "-input", "dump", "-output", "out", "-mapper", mapper)
    aiomr("streaming", *words, "-inputformat", MONGO, "-numReduceTasks", 0)
    assert b"".join(parts()).replace(b"\t", b"") == lines and len(parts()) == 3


def test_mongo_properties_get_a_warning_that_names_the_flag():
    write("in", "a\n")
    words = ("-Dmongo.job.input.format=x", "-input", "in", "-output", "out")
    assert f"-inputformat {MONGO}" in aiomr("streaming", *words).stderr
