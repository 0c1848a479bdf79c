import gzip
import pickle
import random
import re
import struct
import threading

import pytest

from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.input.formats import xml as xml_records
from aiostream_mr.input.formats.xml import XmlRecords
from aiostream_mr.storage import reading
from aiostream_mr.storage.files import InputFile

both_ways = pytest.mark.parametrize("slow", [False, True])


@pytest.fixture
def store(tmp_path):
    def store(data, name="in"):
        path = tmp_path / name
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        return InputFile(str(path), name, len(data))

    return store


def read(reader, file, split_bytes=2**30):
    reader, stop = pickle.loads(pickle.dumps(reader)), threading.Event()
    pieces = reader.cut(file, lambda start, size=split_bytes: size)
    return b"".join(bytes(b) for piece in pieces for b in reader.read(piece, stop).blocks)


def stream(records):
    return b"".join(struct.pack(">i", len(record)) + record + bytes(4) for record in records)


def oracle(data, begin, end):
    """Return the records, and where an unterminated one starts, or -1."""
    records, at = [], 0
    while (start := data.find(begin, at)) >= 0 and (at := data.find(end, start + len(begin))) >= 0:
        at += len(end)
        records.append(data[start:at])
    return records, start


@pytest.mark.kernels
@both_ways
def test_overlapping_marks_give_the_same_records_however_the_input_is_cut(store, monkeypatch, slow):
    rng, were_cut, refused = random.Random(5), 0, 0
    monkeypatch.setattr(reading, "BLOCK_BYTES", 3)
    monkeypatch.setattr(xml_records, "MARK_BYTES", 9)
    for _ in range(400):
        begin, end, data = (bytes(rng.choices(b"abc", k=rng.randint(1, n))) for n in (3, 3, 80))
        reader, file, split_bytes = XmlRecords(begin, end, slow), store(data), rng.randint(1, 20)
        were_cut += len(reader.cut(file, lambda start, size=split_bytes: size)) > 1
        records, unterminated = oracle(data, begin, end)
        if unterminated < 0:
            assert read(reader, file, split_bytes) == stream(records)
        else:
            refused += 1
            with pytest.raises(InputError, match=f"in at offset {unterminated}: .* no end mark"):
                read(reader, file, split_bytes)
    assert refused > 50 and (slow or were_cut > 100)


@both_ways
def test_partial_matches_long_records_and_compression_lose_nothing(store, slow):
    records = [b"<p>%d\n</p>" % n for n in range(40_000)] + [b"<p>%s<</p>" % bytes(2_000_000)]
    data, reader = b"<" + b"<".join(records) + bytes(600_000), XmlRecords(b"<p>", b"</p>", slow)
    assert read(reader, store(data), 100_000) == stream(records)
    assert read(reader, store(gzip.compress(data, 1), "in.gz"), 100) == stream(records)


def test_slow_marks_are_patterns_that_do_not_count_in_cdata(store, monkeypatch):
    rng, reader = random.Random(6), XmlRecords(rb"<p( \w+)?>", rb"</p\s*>", True)
    monkeypatch.setattr(reading, "BLOCK_BYTES", 5)
    monkeypatch.setattr(xml_records, "MARK_BYTES", 12)
    fillers = [b"", b"x" * 30, b"]]>", b"<![CDATA[<p></p>]]>", b"<![CDATA[%s</p>]]]>" % bytes(40)]
    for _ in range(200):
        records = [b"<p id>%s</p >" % b"".join(rng.choices(fillers, k=2)) for _ in range(4)]
        data = b"".join(rng.choice(fillers) + record for record in records)
        assert read(reader, store(data), 10) == stream(records)
    with pytest.raises(InputError, match="offset 7: the CDATA section"):
        read(reader, store(b"<p></p><![CDATA[<p></p>"))


def test_a_long_begin_mark_is_not_missed(store):
    records = [b"<p>a</p>", b"<p src='%s'>b</p>" % bytes(3_000_000), b"<p>c</p>"]
    reader = XmlRecords(rb"<p[^>]*>", b"</p>", True)
    assert read(reader, store(b"\n".join(records))) == stream(records)


@both_ways
def test_a_record_cannot_grow_without_limit(store, monkeypatch, slow):
    monkeypatch.setattr(xml_records, "MAX_RECORD_BYTES", 2**20)
    with pytest.raises(InputError, match=r"offset 2: .* within the limit of 1 MiB"):
        read(XmlRecords(b"<p>", b"</p>", slow), store(b"..<p>" + bytes(2**22) + b"</p>"))


@pytest.mark.parametrize(("mark", "problem"), [(b"", "empty"), (b"(", "'('"), (b"a*", "empty")])
def test_unusable_marks_are_refused(mark, problem):
    with pytest.raises(SettingsError, match=re.escape(problem)):
        XmlRecords(b"<p>", mark, True)


def test_marks_that_only_look_around_cannot_hang(store):
    with pytest.raises(SettingsError, match="empty record"):
        read(XmlRecords(b"(?=<)", b"(?=<)", True), store(b"<p>"))
