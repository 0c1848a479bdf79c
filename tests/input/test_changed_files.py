"""A file that changes during a job is read as it was, or the job fails and names it."""

import gzip
import os
import zipfile
from pathlib import Path

import pytest
from input_support import numbered, ran, streamed, tar_of, zip_of
from support import entries, write

from aiostream_mr import InputError

pytestmark = pytest.mark.usefixtures("here")

OLD, NEW = numbered(3000, b"old"), numbered(3000, b"new")
CHANGES = {
    "replaced": "mv same-size $NAME",
    "rotated": "mv $NAME rotated; cp longer $NAME",
    "removed": "rm $NAME",
    "rewritten": "cat same-size > $NAME",
    "overwritten in the middle": "printf new | dd of=$NAME bs=1 seek=18000 conv=notrunc",
    "truncated": ": > $NAME",
    "truncated and regrown": ": > $NAME; cat longer >> $NAME",
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


def prepare(name, pack=bytes):
    os.utime(write(name, pack(OLD)), (1e9, 1e9))  # A coarse clock could hide a write this soon.
    write("same-size", pack(NEW))
    write("longer", pack(NEW * 2))


def changing(name, change):
    """Return a mapper that makes the change after it has read the job's first split."""
    return f"cat; NAME={name}; if mkdir changed 2> /dev/null; then {change}; fi"


@each_change
def test_a_file_is_not_read_half_old_and_half_new(change):
    prepare("app.log")

    with pytest.raises(InputError, match=r"input app.log: "):
        ran("app.log", mapper=changing("app.log", change), workers=1, split_size=4000)

    assert "out" not in entries()


@each_change
@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("b.log", bytes),
        ("b.log.gz", lambda data: gzip.compress(data, 0)),
        ("b.zip", lambda data: zip_of({"b": data}, zipfile.ZIP_STORED)),
    ],
    ids=["plain", "gzip", "zip"],
)
def test_a_file_that_changes_before_its_turn_fails_the_job(change, name, pack):
    prepare(name, pack)
    with pytest.raises(InputError, match=f"input {name}"):
        ran([write("a", OLD * 2), name], mapper=changing(name, change), workers=1)


def test_a_tar_that_is_replaced_is_read_as_it_was_or_named():
    prepare("b.tar", lambda data: tar_of({"b": data}))
    mapper = changing("b.tar", CHANGES["replaced"])
    try:
        assert ran([write("a", "a\n"), "b.tar"], mapper=mapper, workers=1).output == b"a\n" + OLD
    except InputError as error:
        assert error.path == "b.tar" and "was replaced" in error.problem


def test_a_retry_does_not_read_a_rewritten_file():
    prepare("app.log")
    mapper = changing("app.log", CHANGES["rewritten"] + "; exit 1")
    with pytest.raises(InputError, match=r"app.log: was changed"):
        ran("app.log", mapper=mapper, retries=1)


def test_a_file_that_is_rewritten_while_one_task_reads_it_fails_the_job():
    os.utime(write("app.log", OLD * 150), (1e9, 1e9))
    write("new", NEW * 150)
    mapper = "read -r first; dd if=new of=app.log bs=65536 conv=notrunc; cat"
    with pytest.raises(InputError, match=r"app.log: was changed"):
        ran("app.log", mapper=mapper, reducers=0, split_size=None)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_appending_is_harmless(pack):
    prepare("app.log", pack)
    before = Path("app.log").stat().st_size

    done = ran("app.log", mapper="cat; cat longer >> app.log", workers=1, split_size=4000)

    assert done.output == OLD
    assert done.map_tasks > 1 and Path("app.log").stat().st_size > before


@pytest.mark.parametrize("change", ["replaced", "truncated and regrown"])
def test_streaming_notices_a_change_too(change):
    prepare("app.log")
    script = write(
        "mapper", f"#!/bin/bash\ncd '{Path.cwd()}'\n{changing('app.log', CHANGES[change])}"
    )
    script.chmod(0o755)

    _, log = streamed(
        *("-D", "mapreduce.job.maps=6", "--workers", 1),
        *("-input", "app.log", "-mapper", script.resolve()),
        status=1,
    )

    assert "app.log: was" in log and "while the job ran" in log
