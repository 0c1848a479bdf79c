import io
import os
import random
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import entries

from aiostream_mr.errors import SettingsError
from aiostream_mr.workspace.archives import unpack

pytestmark = pytest.mark.usefixtures("here")


def pack(name, members):
    """Members are (name, mode, content), where text content is a symbolic link's target."""
    if name.endswith((".zip", ".jar")):
        with zipfile.ZipFile(name, "w") as archive:
            for path, mode, content in members:
                info = zipfile.ZipInfo(path)
                info.external_attr = (mode | (0o120000 if isinstance(content, str) else 0)) << 16
                archive.writestr(info, content)
        return name
    codec = name.rpartition(".")[2].replace("tgz", "gz")
    with tarfile.open(name, f"w:{codec}") as archive:
        for path, mode, content in members:
            info = tarfile.TarInfo(path)
            info.mode = mode
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
                archive.addfile(info)
            else:
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return name


@pytest.mark.parametrize("kind", ["tar", "tgz", "tar.gz", "tar.bz2", "tar.xz", "zip", "jar"])
def test_contents_links_and_execute_bits_are_kept(kind):
    members = [("link", 0o777, "bin/run"), ("bin/run", 0o755, b"run"), ("data", 0o444, b"data")]
    unpack(pack(f"a.{kind}", members), "to")
    assert Path("to/link").read_bytes() == b"run" and Path("to/data").read_bytes() == b"data"
    assert os.access("to/bin/run", os.X_OK) and not os.access("to/data", os.X_OK)


@pytest.mark.parametrize("kind", ["tar", "zip"])
@pytest.mark.parametrize("route", ["dots", "absolute", "link", "link in link"])
def test_nothing_is_written_outside_the_folder(here, kind, route):
    os.mkdir("outside")
    members = {
        "dots": [("../outside/x", 0o644, b"x")],
        "absolute": [(f"{here}/outside/x", 0o644, b"x")],
        "link": [("door", 0o777, "../outside"), ("door/x", 0o644, b"x")],
        "link in link": [("door", 0o777, "../outside"), ("door/y/x", 0o777, "x")],
    }[route]
    with pytest.raises(SettingsError, match=f"a.{kind} cannot be unpacked"):
        unpack(pack(f"a.{kind}", members), "to")
    assert entries("outside") == []


@pytest.mark.parametrize("kind", ["tar", "tgz", "zip"])
@pytest.mark.parametrize("kept", [0, 100, 1536, 1700, 2500])
def test_a_cut_archive_is_an_error(kind, kept):
    members = [(name, 0o644, random.Random(name).randbytes(1000)) for name in "abc"]
    os.truncate(pack(f"a.{kind}", members), kept)
    with pytest.raises(SettingsError, match=f"a.{kind} cannot be unpacked"):
        unpack(f"a.{kind}", "to")
