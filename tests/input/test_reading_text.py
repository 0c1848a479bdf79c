import codecs
import gzip
import itertools
import os
import pickle
import random
import re
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from aiostream_mr.blocks import BLOCK_BYTES, MIB, FileBlock, in_memory
from aiostream_mr.errors import InputError, SettingsError, Stopped
from aiostream_mr.formats.codecs.registry import codec_named
from aiostream_mr.input import chunks
from aiostream_mr.input.chunks import Chunker
from aiostream_mr.input.cutting import cuts, tables
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.headers import Headers
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.input.sizes import Sizing
from aiostream_mr.input.splits import Planner, readable_files
from aiostream_mr.input.text import read_split
from aiostream_mr.job import Job
from aiostream_mr.storage import reading
from aiostream_mr.storage.files import ITERABLE, InputFile

NEVER = threading.Event()
PLAIN = ReadOptions()


def joined(feed):
    return b"".join(map(bytes, in_memory(feed)))


def records_of(data, delimiter):
    if not delimiter:
        data = data.removeprefix(codecs.BOM_UTF8)
        data = data.replace(b"\r\n" if b"\n" in data else b"\r", b"\n")
    records = data.split(delimiter or b"\n")
    return [record + b"\n" for record in (records if records[-1] else records[:-1])]


def scratch_in(folder):
    numbers = itertools.count()
    return lambda: str(folder / f"chunk{next(numbers)}")


def plan_of(folder, files, options=PLAIN, split_bytes="auto", pack=False, notice=print):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    sizing = Sizing(split_bytes, pack)
    options = options._replace(has_split_size=bool(sizing.fixed_bytes))
    planning = Planning(2, NEVER, notice, Counter(), scratch_in(folder))
    found = readable_files(find_inputs(list(files), str(folder)), options, sizing, 0, planning)
    return Planner(sizing, Headers(), planning).plan([(file, options) for file in found])


def chunker_of(stream, folder, stop=NEVER, source=None):
    return Chunker(stream, Planning(2, stop, print, Counter(), scratch_in(folder)), source, True)


def drained(chunker):
    texts = []
    try:
        while chunk := chunker.next_chunk():
            chunker.fill()
            texts.append(joined(read_split(chunk, NEVER)))
            chunk.spool.discard()
    finally:
        chunker.close()
    return texts


def task_inputs(folder, files, options=PLAIN, **settings):
    texts = []
    for item in plan_of(folder, files, options, **settings):
        if isinstance(item, Split):
            texts.append(joined(read_split(pickle.loads(pickle.dumps(item)), NEVER)))
        else:
            texts += drained(chunker_of(item, folder))
    return texts


def header_and_records(data, options):
    """Return None if a record would become two lines."""
    if options.delimiter == b"\n\n" and options.has_mapper:
        text = data + b"\n" * (data[-1:] not in b"\n")
        records = re.findall(rb"(?s).*?\n\n|.+", text)
    else:
        records = records_of(data, options.delimiter)
        if options.delimiter and records and not data.endswith(options.delimiter):
            records[-1] = records[-1].replace(b"\n\n", b"\n")
        if any(b"\n" in record[:-1] for record in records):
            return None
    count = int(options.header)
    if options.header and not options.delimiter:
        text = b"".join(records)
        count = text[: tables.header_bytes(text, None, False) or None].count(b"\n")
    return b"".join(records[:count]) * options.has_mapper, records[count:]


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["in", "in.gz"])
@pytest.mark.parametrize("delimiter", [None, b"a", b"\n\n", b"aba", b"\r\n", b"aab"])
def test_tasks_get_every_record_once(tmp_path, monkeypatch, name, delimiter):
    rng, most_tasks = random.Random(repr(delimiter)), 0
    for _ in range(150):
        monkeypatch.setattr(reading, "BLOCK_BYTES", rng.choice([1, 2, 5, 64]))
        monkeypatch.setattr(cuts, "WINDOW_BYTES", rng.choice([1, 3, 64]))
        alphabet = rng.choice([b"ab\r\n", b"aab\r", b"a\n\n", b"ab"])
        tokens = [bytes([byte]) for byte in alphabet]
        if delimiter and rng.random() < 0.5:  # Most records with a stray LF are refused.
            tokens = [delimiter if token == b"\n" else token for token in tokens]
        data = b"".join(
            [rng.choice([b"", codecs.BOM_UTF8]), *rng.choices(tokens, k=rng.randrange(50))]
        )
        has_header, has_mapper = rng.random() < 0.5, rng.random() < 0.5
        options = ReadOptions(
            delimiter=delimiter, header=has_header, has_mapper=has_mapper, has_reducer=True
        )
        files = {name: gzip.compress(data) if name == "in.gz" else data}
        split_bytes = rng.randint(1, 20)
        if not (expected := header_and_records(data, options)):
            with pytest.raises(InputError, match="would become two lines"):
                task_inputs(tmp_path, files, options, split_bytes=split_bytes)
            continue

        texts = task_inputs(tmp_path, files, options, split_bytes=split_bytes)

        header, records = expected
        assert all(text.startswith(header) for text in texts)
        bodies = [text[len(header) :] for text in texts]
        assert b"".join(bodies) == b"".join(records)
        ends = {0, *itertools.accumulate(map(len, records))}
        assert set(itertools.accumulate(map(len, bodies))) <= ends
        assert all(bodies) if records else len(bodies) == 1
        most_tasks = max(most_tasks, len(texts))
    assert most_tasks > 2
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("ending", [b"", b"\nz"])
def test_a_distant_lf_decides_what_cr_means(tmp_path, ending):
    data = b"abc\r" * BLOCK_BYTES + ending
    assert task_inputs(tmp_path, {"in": data}) == [b"".join(records_of(data, None))]


def test_clean_text_can_be_spliced(tmp_path):
    data = b"0123456\n" * 300_000
    (split,) = plan_of(tmp_path, {"in": codecs.BOM_UTF8 + data})
    on_disk = [
        os.pread(block.descriptor, len(block.data), block.offset)
        for block in read_split(split, NEVER)
        if isinstance(block, FileBlock)
    ]
    spliced = b"".join(on_disk)
    assert data.startswith(spliced) and len(data) - len(spliced) <= reading.COPIED_TAIL_BYTES


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "shift_jis"])
def test_text_is_transcoded_across_block_edges(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 3)
    files, options = {"in": "日本\r\n語".encode(encoding)}, ReadOptions(encoding=encoding)
    assert task_inputs(tmp_path, files, options) == ["日本\n語\n".encode()]


@pytest.mark.parametrize(
    ("name", "data", "encoding", "message"),
    [
        ("in", "a\nb\n".encode("utf-16"), None, "--encoding utf-16"),
        ("in.gz", gzip.compress("a\n".encode("utf-32")), None, "--encoding utf-32"),
        ("in", b"ab\n\xffc", "utf-8", "offset 3: is not valid utf-8"),
        ("in", b"a\0b", "utf-16-le", "offset 2: is not valid"),
        ("in", b"a\0b\0", "utf-16", "BOM"),
        ("in.gz", gzip.compress(b"a\n")[:-1], None, "truncated"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
@pytest.mark.parametrize("split_bytes", ["auto", 2])
def test_bad_text_is_refused(tmp_path, name, data, encoding, message, split_bytes):
    with pytest.raises(InputError, match=f"input {name}.*{message}"):
        task_inputs(tmp_path, {name: data}, ReadOptions(encoding=encoding), split_bytes=split_bytes)


@pytest.mark.parametrize("name", ["gzip", "bzip2", "xz", "zstd"])
@pytest.mark.parametrize("split_bytes", ["auto", 2])
def test_compressed_text_needs_no_suffix(tmp_path, name, split_bytes):
    files = {"in": joined(codec_named(name).encode(iter([b"a"])))}
    assert task_inputs(tmp_path, files, split_bytes=split_bytes) == [b"a\n"]


@pytest.mark.parametrize("split_bytes", ["auto", 2])
def test_a_file_of_no_bytes_is_empty_whatever_its_name(tmp_path, split_bytes):
    assert task_inputs(tmp_path, {"in.gz": b""}, split_bytes=split_bytes) == [b""]


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused_before_any_reading(encoding):
    with pytest.raises(SettingsError, match=encoding):
        ReadOptions.of(Job(encoding=encoding), ".")


def test_a_file_that_shrank_is_an_error(tmp_path):
    (split,) = plan_of(tmp_path, {"in": b"a\nb\n"})
    os.truncate(tmp_path / "in", 2)
    with pytest.raises(InputError, match="shrank"):
        joined(read_split(split, NEVER))


def test_packed_files_are_tidied_one_by_one(tmp_path):
    files = {f"f{number}": codecs.BOM_UTF8 + b"a\r\n%d" % number for number in range(600)}
    texts = task_inputs(tmp_path, files, pack=True)
    assert 1 < len(texts) <= 4
    assert b"".join(texts) == b"".join(b"a\n%d\n" % number for number in range(600))


def test_auto_cuts_large_files_unless_they_have_a_header(tmp_path):
    data = b"0123456\n" * (MIB // 8)
    assert len(plan_of(tmp_path, {"in": data * 4})) == 1
    assert [s.pieces[0].length for s in plan_of(tmp_path, {"in": data * 10})] == [5 * MIB] * 2
    assert len(plan_of(tmp_path, {"in": data * 10}, split_bytes=None)) == 1
    assert len(plan_of(tmp_path, {"in.CSV": data * 10})) == 2
    table, notices = {"in.CSV": b"id,n\n" + data.replace(b"3", b",") * 10}, []
    assert len(plan_of(tmp_path, table, notice=notices.append)) == 1
    assert len(notices) == 1 and "in.CSV" in notices[0] and "--header" in notices[0]
    assert len(plan_of(tmp_path, table, ReadOptions(header=True))) == 2


@pytest.mark.parametrize(
    ("top", "megabytes", "kinds"),
    [
        (b"", [1], [Split]),
        (b"", [50], [Stream]),
        (b"id,n\n", [50], [Split]),
        (b"", [50, 52, 49, 50], [Split] * 4),
        (b"", [50, 50, 50], [Split, Split, Stream]),
        (b"", [500, 5], [Stream, Split]),
    ],
)
def test_a_compressed_file_is_chunked_only_if_it_would_finish_late(tmp_path, top, megabytes, kinds):
    path = tmp_path / "in.gz"
    path.write_bytes(gzip.compress(top + b"12,34\n" * 20_000) + bytes(BLOCK_BYTES))
    files = [InputFile(str(path), "in.gz", size * MIB, packing="gzip") for size in megabytes]
    planner = Planner(Sizing(), Headers(), Planning(2, NEVER, print, Counter(), None))
    assert list(map(type, planner.plan([(file, PLAIN) for file in files]))) == kinds


def test_auto_chunks_grow_and_then_shrink(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "MIN_CHUNK_BYTES", 100)
    monkeypatch.setattr(chunks, "MAX_CHUNK_BYTES", 1_000)
    monkeypatch.setattr(reading, "BLOCK_BYTES", 50)
    (split,) = plan_of(tmp_path, {"in": b"abcd\n" * 4_000})
    stream = Stream(split.pieces[0].file, PLAIN._replace(has_mapper=False))
    sizes = list(map(len, drained(chunker_of(stream, tmp_path))))
    assert (sizes[0], max(sizes), sizes[-2], sum(sizes)) == (100, 1_000, 100, 20_000)


def test_a_chunk_is_read_live_and_again(tmp_path):
    reader, writer = os.pipe()
    stream = Stream(InputFile(f"/dev/fd/{reader}", "pipe", None), PLAIN)
    source = chunker_of(stream, tmp_path)
    os.write(writer, b"a\n")
    chunk = source.next_chunk()
    with ThreadPoolExecutor() as pool, open(writer, "wb") as pipe:
        pool.submit(source.fill)
        live = read_split(chunk, NEVER)
        assert next(live).data == b"a\n"
        pipe.write(b"b")
    assert joined(live) == b"b\n"
    assert joined(read_split(chunk, NEVER)) == b"a\nb\n"
    assert source.next_chunk() is None and os.get_blocking(reader)
    source.close()
    os.close(reader)


def test_a_failed_fill_fails_its_readers(tmp_path):
    def blocks():
        yield b"a\n"
        raise KeyError("mine")

    source = chunker_of(Stream(ITERABLE, PLAIN), tmp_path, source=map(memoryview, blocks()))
    chunk = source.next_chunk()
    with pytest.raises(KeyError):
        source.fill()
    with pytest.raises(KeyError):
        joined(read_split(chunk, NEVER))
    source.close()


def test_a_silent_fifo_can_be_stopped(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (file,), stop = find_inputs(["fifo"], str(tmp_path)), threading.Event()
    threading.Timer(0.1, stop.set).start()
    with pytest.raises(Stopped):
        drained(chunker_of(Stream(file, PLAIN), tmp_path, stop))


def test_stdin_is_taken_as_it_is(tmp_path):
    script = """if True:
        import os, threading
        from aiostream_mr.input.raw import *
        from aiostream_mr.storage.files import STDIN
        for block in read_raw(Piece(InputFile(STDIN, "", None), 0, None), threading.Event()):
            os.write(1, block)"""
    (tmp_path / "in").write_bytes(b"skip\nrest\n")
    ours, theirs = socket.socketpair()
    with ours:
        ours.sendall(b"rest\n")
    with theirs, open(tmp_path / "in", "rb", buffering=0) as file:
        file.seek(5)
        for stdin in (file, theirs):
            assert subprocess.check_output([sys.executable, "-c", script], stdin=stdin) == b"rest\n"
