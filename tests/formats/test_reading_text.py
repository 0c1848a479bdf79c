import codecs
import gzip
import itertools
import os
import pickle
import random
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from aiostream_mr.blocks import BLOCK_BYTES, MIB, FileBlock, in_memory
from aiostream_mr.errors import InputError, SettingsError, Stopped
from aiostream_mr.formats.codecs import CODECS
from aiostream_mr.input import chunks as fanout
from aiostream_mr.input import cuts, raw
from aiostream_mr.input.chunks import Fanout
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.pieces import Split, Stream, TextOptions
from aiostream_mr.input.splits import kept_whole_as_csv, plan_splits
from aiostream_mr.input.text import read_split
from aiostream_mr.storage.files import ITERABLE, InputFile

NEVER = threading.Event()
PLAIN = TextOptions()


def joined(feed):
    return b"".join(map(bytes, in_memory(feed)))


def records_of(data, delimiter):
    if not delimiter:
        data = data.removeprefix(codecs.BOM_UTF8)
        data = data.replace(b"\r\n" if b"\n" in data else b"\r", b"\n")
    records = data.split(delimiter or b"\n")
    return [record + b"\n" for record in (records if records[-1] else records[:-1])]


def plan_of(folder, files, options=PLAIN, split_bytes="auto", pack=False):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    found = find_inputs(list(files), str(folder))
    return plan_splits(found, options, workers=2, split_bytes=split_bytes, pack=pack)


def scratch_in(folder):
    numbers = itertools.count()
    return lambda: str(folder / f"chunk{next(numbers)}")


def drained(source):
    texts = []
    try:
        while chunk := source.next_chunk():
            source.fill(chunk)
            texts.append(joined(chunk.read(NEVER)))
    finally:
        source.close()
    return texts


def task_inputs(folder, files, options=PLAIN, **settings):
    texts = []
    for item in pickle.loads(pickle.dumps(plan_of(folder, files, options, **settings))):
        if isinstance(item, Split):
            texts.append(joined(read_split(item, options, NEVER)))
        else:
            texts += drained(Fanout(item, options, 2, scratch_in(folder), NEVER))
    return texts


@pytest.mark.kernels
@pytest.mark.parametrize("name", ["in", "in.gz"])
@pytest.mark.parametrize("delimiter", [None, b"a", b"\n\n", b"aba", b"\r\n", b"aab"])
def test_tasks_get_every_record_once(tmp_path, monkeypatch, name, delimiter):
    rng, most_tasks = random.Random(repr(delimiter)), 0
    for _ in range(150):
        monkeypatch.setattr(raw, "BLOCK_BYTES", rng.choice([1, 2, 5, 64]))
        monkeypatch.setattr(cuts, "WINDOW_BYTES", rng.choice([1, 3, 64]))
        alphabet = rng.choice([b"ab\r\n", b"aab\r", b"a\n\n", b"ab"])
        data = rng.choice([b"", codecs.BOM_UTF8]) + bytes(
            rng.choices(alphabet, k=rng.randrange(50))
        )
        options = TextOptions(delimiter, None, rng.random() < 0.5, rng.random() < 0.5)
        stored = gzip.compress(data) if name == "in.gz" else data

        texts = task_inputs(tmp_path, {name: stored}, options, split_bytes=rng.randint(1, 20))

        records = records_of(data, delimiter)
        header = records.pop(0) if options.header and records else b""
        header *= options.keep_header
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
    data = b"0123456\n" * 100_000
    (split,) = plan_of(tmp_path, {"in": codecs.BOM_UTF8 + data})
    on_disk = [
        os.pread(block.descriptor, len(block.data), block.offset)
        for block in read_split(split, PLAIN, NEVER)
        if isinstance(block, FileBlock)
    ]
    assert b"".join(on_disk) == data


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "shift_jis"])
def test_text_is_transcoded_across_block_edges(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(raw, "BLOCK_BYTES", 3)
    files, options = {"in": "日本\r\n語".encode(encoding)}, TextOptions(encoding=encoding)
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
        ("in.gz", b"", None, "no bytes"),
        *[("in", joined(c.encode(iter([b"a"]))), None, f"holds {c.name} data") for c in CODECS],
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
@pytest.mark.parametrize("split_bytes", ["auto", 2])
def test_bad_text_is_refused(tmp_path, name, data, encoding, message, split_bytes):
    with pytest.raises(InputError, match=f"input {name}.*{message}"):
        task_inputs(tmp_path, {name: data}, TextOptions(encoding=encoding), split_bytes=split_bytes)


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused_when_planning(tmp_path, encoding):
    with pytest.raises(SettingsError, match=encoding):
        plan_of(tmp_path, {"in": b""}, TextOptions(encoding=encoding))


def test_a_file_that_shrank_is_an_error(tmp_path):
    (split,) = plan_of(tmp_path, {"in": b"a\nb\n"})
    os.truncate(tmp_path / "in", 2)
    with pytest.raises(InputError, match="shrank"):
        joined(read_split(split, PLAIN, NEVER))


def test_packed_files_are_tidied_one_by_one(tmp_path):
    files = {f"f{number}": codecs.BOM_UTF8 + b"a\r\n%d" % number for number in range(600)}
    texts = task_inputs(tmp_path, files, pack=True)
    assert 1 < len(texts) <= 4
    assert b"".join(texts) == b"".join(b"a\n%d\n" % number for number in range(600))


def test_auto_cuts_large_files_but_not_csv(tmp_path):
    data = b"0123456\n" * (MIB // 8)
    assert len(plan_of(tmp_path, {"in": data * 4})) == 1
    assert [s.pieces[0].length for s in plan_of(tmp_path, {"in": data * 10})] == [5 * MIB] * 2
    assert len(plan_of(tmp_path, {"in": data * 10}, split_bytes=None)) == 1
    (split,) = plan_of(tmp_path, {"in.CSV": data * 10})
    assert kept_whole_as_csv([split.pieces[0].file], PLAIN, "auto") == [split.pieces[0].file]
    assert len(plan_of(tmp_path, {"in.CSV": data * 10}, TextOptions(header=True))) == 2


@pytest.mark.parametrize(
    ("suffix", "megabytes", "kinds"),
    [
        (".gz", [1], [Split]),
        (".gz", [50], [Stream]),
        (".csv.gz", [50], [Split]),
        (".gz", [50, 52, 49, 50], [Split] * 4),
        (".gz", [50, 50, 50], [Split, Split, Stream]),
        (".gz", [500, 5], [Stream, Split]),
    ],
)
def test_an_archive_is_fanned_out_only_if_it_would_finish_late(suffix, megabytes, kinds):
    files = [InputFile(f"/in{suffix}", "in", size * MIB) for size in megabytes]
    plan = plan_splits(files, PLAIN, workers=2, split_bytes="auto", pack=False)
    assert list(map(type, plan)) == kinds


def test_auto_chunks_grow_and_then_shrink(tmp_path, monkeypatch):
    monkeypatch.setattr(fanout, "MIN_CHUNK_BYTES", 100)
    monkeypatch.setattr(fanout, "MAX_CHUNK_BYTES", 1_000)
    monkeypatch.setattr(raw, "BLOCK_BYTES", 50)
    (split,) = plan_of(tmp_path, {"in": b"abcd\n" * 4_000})
    stream = Stream(split.pieces[0].file, None)
    sizes = list(map(len, drained(Fanout(stream, PLAIN, 2, scratch_in(tmp_path), NEVER))))
    assert (sizes[0], max(sizes), sizes[-2], sum(sizes)) == (100, 1_000, 100, 20_000)


def test_a_chunk_is_read_live_and_again(tmp_path):
    reader, writer = os.pipe()
    stream = Stream(InputFile(f"/dev/fd/{reader}", "pipe", None), None)
    source = Fanout(stream, PLAIN, 2, scratch_in(tmp_path), NEVER)
    os.write(writer, b"a\n")
    chunk = source.next_chunk()
    with ThreadPoolExecutor() as pool, open(writer, "wb") as pipe:
        pool.submit(source.fill, chunk)
        live = chunk.read(NEVER)
        assert next(live).data == b"a\n"
        pipe.write(b"b")
    assert joined(live) == b"b\n"
    assert joined(chunk.read(NEVER)) == b"a\nb\n"
    assert source.next_chunk() is None and os.get_blocking(reader)
    source.close()
    os.close(reader)


def test_a_failed_fill_fails_its_readers(tmp_path):
    def blocks():
        yield b"a\n"
        raise KeyError("mine")

    source = Fanout(
        Stream(ITERABLE, None),
        PLAIN,
        2,
        scratch_in(tmp_path),
        NEVER,
        source=map(memoryview, blocks()),
    )
    chunk = source.next_chunk()
    with pytest.raises(KeyError):
        source.fill(chunk)
    with pytest.raises(KeyError):
        joined(chunk.read(NEVER))
    source.close()


def test_a_silent_fifo_can_be_stopped(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (file,), stop = find_inputs(["fifo"], str(tmp_path)), threading.Event()
    threading.Timer(0.1, stop.set).start()
    with pytest.raises(Stopped):
        drained(Fanout(Stream(file, None), PLAIN, 2, scratch_in(tmp_path), stop))


def test_stdin_is_taken_as_it_is(tmp_path):
    script = """if True:
        import os, threading
        from aiostream_mr.input.raw import *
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
