import os
import signal
import subprocess
import sys

import pytest
from process_support import is_gone
from support import wait_until

from aiostream_mr import machine
from aiostream_mr.errors import SettingsError
from aiostream_mr.process.orphans import sweep
from aiostream_mr.storage import local as files

ENGINE = """
import os, subprocess, sys, time
from aiostream_mr.process.watchdog import Watchdog
os.chdir(sys.argv[1])
with Watchdog(sys.argv[1]) as watchdog:
    watched = subprocess.Popen(["sleep", "60"], start_new_session=True)
    marked = subprocess.Popen(["sleep", "60"], env={**os.environ, "AIOMR_JOB": sys.argv[1]})
    for name in "scratch", "kept":
        os.makedirs(name + "/inner")
    watchdog.watch_path("scratch")
    with watchdog.watching_group(watched.pid):
        print(watched.pid, marked.pid, flush=True)
        time.sleep(60)
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@linux_only
def test_the_watchdog_cleans_up_after_a_killed_engine(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ENGINE, tmp_path], stdout=-1) as engine:
        watched, marked = map(int, engine.stdout.readline().split())
        engine.kill()
    wait_until(lambda: is_gone(watched) and is_gone(marked) and os.listdir(tmp_path) == ["kept"])


@linux_only
def test_a_sweep_kills_only_the_exact_marker(tmp_path):
    marked, other = (
        subprocess.Popen(["cat"], stdin=-1, stdout=-1, env={"AIOMR_JOB": f"{tmp_path}{suffix}"})
        for suffix in ("", "0")
    )
    with marked, other:
        os.write(marked.stdin.fileno(), b"x")
        marked.stdout.read(1)
        sweep(str(tmp_path))
    assert (marked.returncode, other.returncode) == (-9, 0)


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_PROC", str(tmp_path))
    monkeypatch.setattr(machine, "_CGROUPS", str(tmp_path))

    def write(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write


@pytest.mark.parametrize(
    "texts",
    [
        {
            "self/cgroup": "0::/a/b",
            "a/b/cpu.max": "max 100000",
            "a/cpu.max": "50000 100000",
            "a/b/memory.max": "max",
            "a/memory.max": "1000000",
        },
        {
            "self/cgroup": "2:cpu,cpuacct:/a\n1:memory:/unmounted",
            "cpu/a/cpu.cfs_quota_us": "100000",
            "cpu/a/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "1000000",
        },
    ],
)
def test_cgroup_limits_are_respected(pretend, texts):
    pretend(texts)
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 1_000_000)


def test_pipes_fit_in_half_the_quota(pretend):
    pretend({"sys/fs/pipe-user-pages-soft": str(2**26 // os.sysconf("SC_PAGE_SIZE"))})
    assert [machine.pipe_bytes(count) for count in (6, 33, 128)] == [2**20, 2**19, 2**18]


def test_the_nearest_mount_says_what_is_in_ram(pretend):
    pretend({"self/mounts": "a / ext4 rw\nb /m\\040n tmpfs rw\nc /m\\040n/disk xfs rw"})
    paths = ["/m n", "/m n/new", "/m n/disk/x", "/m nn"]
    assert list(map(machine.is_in_ram, paths)) == [True, True, False, False]


def test_an_open_file_takes_descriptor_room():
    room = machine.descriptor_room()
    with open(os.devnull):
        assert machine.descriptor_room() == room - 1


def test_an_ignored_sigchld_is_refused():
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with pytest.raises(SettingsError, match="SIGCHLD"):
            machine.require_child_statuses()
    finally:
        signal.signal(signal.SIGCHLD, before)


@pytest.mark.parametrize("native", [True, False])
def test_renames_never_replace_and_exchanges_swap(tmp_path, monkeypatch, native):
    if not native:
        monkeypatch.setattr(files, "_from_libc", lambda name: None)
    (tmp_path / "a/inner").mkdir(parents=True)
    (tmp_path / "b").mkdir()
    with pytest.raises(FileExistsError):
        files.rename_new(tmp_path / "a", tmp_path / "b")
    files.exchange(tmp_path / "a", tmp_path / "b")
    files.rename_new(tmp_path / "b", tmp_path / "c")
    with open(tmp_path / "c/part", "wb", buffering=0) as part:
        files.start_writeback(part.fileno(), 0, part.write(b"data"))
        files.sync_file(part.fileno())
    files.sync_folder(tmp_path)
    found = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*"))
    assert found == ["a", "c", "c/inner", "c/part"]
