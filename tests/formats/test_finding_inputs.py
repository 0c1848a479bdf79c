import os

import pytest

from aiostream_mr.errors import InputError
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.storage.files import InputFile


@pytest.fixture
def folder(tmp_path):
    names = "a/2 a/1 a/_SUCCESS a/.x b/3 b/c/4 b/_tmp/5 b/.git/6 x[1] x1"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("data")
    return str(tmp_path)


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        (["a"], "a/1 a/2"),
        (["a/*"], "a/1 a/2"),
        (["[a]"], "a/1 a/2"),
        (["[ax]*/"], "a/1 a/2"),
        (["a/_*", "a/.x"], "a/_SUCCESS a/.x"),
        (["b/**"], "b/3 b/c/4"),
        (["**/**/[3-6]"], "b/3 b/c/4"),
        (["*/1"], "a/1"),
        (["x[1]"], "x[1]"),
        (["x1", "a/1", "x1"], "x1 a/1 x1"),
    ],
)
def test_patterns_expand_in_order(folder, patterns, names):
    expected = [InputFile(f"{folder}/{name}", name, 4) for name in names.split()]
    assert find_inputs(patterns, folder) == expected


def test_absolute_globs_and_link_loops(folder):
    os.symlink("..", f"{folder}/a/up")
    assert [file.name for file in find_inputs([f"{folder}/a/**/2"], "/")] == [f"{folder}/a/2"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("nope", "nope: no such file"),
        ("*.gz", "matches no file"),
        ("b", r"b/c: is a subfolder.*'b/\*\*'"),
        ("a", "a/link: is a broken link"),
        ("a/l*", "a/link: is a broken link"),
        ("x1/y", "Not a directory"),
        ("", "not a file name"),
    ],
)
def test_bad_inputs_are_named(folder, pattern, message):
    os.symlink("gone", f"{folder}/a/link")
    with pytest.raises(InputError, match=message):
        find_inputs([pattern], folder)


@pytest.mark.skipif(os.geteuid() == 0, reason="root reads everything")
@pytest.mark.parametrize("locked", ["b/3", "b/c"])
def test_a_glob_does_not_skip_what_it_cannot_read(folder, locked):
    os.chmod(f"{folder}/{locked}", 0)
    with pytest.raises(InputError, match=f"{locked}: cannot be read"):
        find_inputs(["b/**"], folder)
    os.chmod(f"{folder}/{locked}", 0o700)


def test_only_true_sizes_are_reported(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "empty").touch()
    made_up = [path for path in ["/proc/version"] if os.path.exists(path)]
    empty, *others = find_inputs(["empty", "fifo", "/dev/stdin", *made_up], str(tmp_path))
    assert empty.size == 0
    assert {file.size for file in others} == {None}
