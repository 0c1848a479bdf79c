import os
import random
import shutil
import subprocess
import time

import pytest

from aiostream_mr.errors import InputError
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.storage.globs import SHELL, brace_choices, is_glob, is_marker

MARKERS = [
    *("_SUCCESS", "_FAILED", "_temporary", "_logs", "_metadata", "_common_metadata"),
    *("_started_12", "_committed_12", "_spark_metadata", "_delta_log", "_partition.lst"),
    *("part._COPYING_", "day_$folder$"),
]


def make(root, names):
    """Make files, and a link for each `name>target`."""
    for name, _, target in (each.partition(">") for each in names.split()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if target:
            (root / name).symlink_to(target)
        else:
            (root / name).write_text("data")


def found(pattern, root):
    return [file.name for file in find_inputs([pattern], str(root))]


@pytest.fixture
def folder(tmp_path):
    make(tmp_path, "a/2 a/1 a/_SUCCESS a/_u a/.x b/3 b/c/4 b/_tmp/5 b/.git/6 x[1] x1 {p,q} {r}1")
    return str(tmp_path)


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        (["a"], "a/1 a/2"),
        (["a/*"], "a/1 a/2 a/_u"),
        (["[a]"], "a/1 a/2"),
        (["[ax]*/"], "a/1 a/2"),
        (["a/_*", "a/.*"], "a/_u a/.x"),
        (["a/_SUCCESS", "*/_SUCCESS", "a/{_SUCCESS,.x}"], "a/_SUCCESS " * 3 + "a/.x"),
        (["b/**"], "b/3 b/_tmp/5 b/c/4"),
        (["b/**/"], "b/3 b/_tmp/5 b/c/4"),
        (["**/**/[3-6]"], "b/3 b/_tmp/5 b/c/4"),
        (["**/a"], "a/1 a/2 a/_u"),
        (["*/1"], "a/1"),
        (["x[1]", r"x\[?]"], "x[1] x[1]"),
        (["{p,q}", "{r}*", "{x[1],x1}"], "{p,q} {r}1 x[1] x1"),
        (["{x1,a/{2,[12]},}"], "x1 a/2 a/1 a/2"),
        (["{a,b/**}"], "a/1 a/2 b/3 b/_tmp/5 b/c/4"),
        (["a/{2..1}"], "a/2 a/1"),
        (["x1", "a/1", "x1"], "x1 a/1 x1"),
    ],
)
def test_patterns_expand_in_order(folder, patterns, names):
    files = [(file.path, file.name, file.size) for file in find_inputs(patterns, folder)]
    assert files == [(f"{folder}/{name}", name, 4) for name in names.split()]


@pytest.mark.parametrize("marker", MARKERS)
def test_a_marker_is_read_only_when_spelt_in_full(tmp_path, marker):
    make(tmp_path, f"a/{marker} a/{marker}.txt b/{marker}/1")
    assert is_marker(marker)
    for pattern in ("**", "*/*", "**/*", f"?/{marker}*"):
        assert found(pattern, tmp_path) == [f"a/{marker}.txt"]
    assert found(f"*/{marker}", tmp_path) == [f"a/{marker}", f"b/{marker}/1"]


@pytest.mark.parametrize("pattern", ["in/**", "in/**/", "in/**/*", "in/**/f", "in/**/**/?"])
@pytest.mark.parametrize(
    ("tree", "names"),
    [
        ("d/f d/e/f in/l>../d d/e/up>..", "in/l/e/f in/l/f"),
        ("in/z/f in/a>z", "in/z/f"),
        ("in/z/y/f in/a>z/y", "in/z/y/f"),
        ("d/f in/a>../d in/b>../d", "in/a/f"),
        ("d/f d/e/f in/a>../d/e in/b>../d", "in/a/f in/b/f"),
        ("f in/f in/u>.. in/s>. in/r>/", "in/f"),
        ("d/f d/e/f in/l>../d/e d/e/u>..", "in/l/f"),
        ("in/a/f in/b/f in/a/l>../b in/b/l>../a", "in/a/f in/b/f"),
        ("p/f p/a/f q/f in/l>../p/a p/a/m>../../q q/u>../p", "in/l/f in/l/m/f"),
        ("in/.store/f in/l>.store", "in/l/f"),
        ("i/f in/l>../i", "in/l/f"),
        ("in/a/f in/f>a/f", "in/a/f in/f"),
    ],
)
def test_two_stars_read_each_real_folder_once(tmp_path, tree, names, pattern):
    make(tmp_path, tree)
    assert found(pattern, tmp_path) == names.split()


def test_a_pattern_can_choose_a_link(tmp_path):
    make(tmp_path, "in/v1/f in/current>v1 in/gone>nowhere in/knot>knot")
    assert found("in/**/current/f", tmp_path) == ["in/current/f"]
    assert found("in/current/**", tmp_path) == ["in/current/f"]
    assert found("in/**/cur*/f", tmp_path) == found("in/*/**", tmp_path) == ["in/v1/f"]


def test_deep_trees_and_mazes_of_links_are_quick(tmp_path):
    make(tmp_path, " ".join("d/" * depth + "f" for depth in range(1, 401)))
    make(tmp_path, " ".join(f"m/{n}/f m/{n}/a>../{n + 1} m/{n}/b>../{n + 1}" for n in range(30)))
    make(tmp_path, "m/30/f " + "a" * 200)
    began = time.process_time()
    assert len(found("d/**/**/f", tmp_path)) == 400
    assert len(found("m/0/**", tmp_path)) == 31
    with pytest.raises(InputError, match="matches no file"):
        found("*a" * 20 + "*b", tmp_path)
    assert time.process_time() - began < 5


def test_braces_expand_in_a_url():
    memory = pytest.importorskip("fsspec").filesystem("memory")
    for name in ("a", "_b", "_SUCCESS", "c/d"):
        memory.pipe(f"/finding/{name}", b"data")
    try:
        names = found("memory:///finding/{c,**,a}", ".")
    finally:
        memory.rm("/finding", recursive=True)
    assert names == [f"memory:///finding/{name}" for name in ("c/d", "_b", "a", "c/d", "a")]


def test_only_what_could_expand_is_a_glob():
    assert all(map(is_glob, ["a*", "a?", "[a]", "{a,b}", "{1..99999999999}", r"a\ b"]))
    assert not any(map(is_glob, ["a", "{a}", "a{", "a,b", "{1..b}"]))


def in_bash(words, root):
    """Return what each word expands to."""
    script = "shopt -s globstar nullglob || exit 9\n"
    script += "".join(f"printf '%s\\t' {word}; echo\n" for word in words)
    if not (bash := shutil.which("bash")):
        pytest.skip("needs bash")
    done = subprocess.run(
        [bash], input=script, cwd=root, env={"LC_ALL": "C"}, capture_output=True, text=True
    )
    if done.returncode == 9:
        pytest.skip("needs bash 4")
    assert not done.stderr
    return [list(filter(None, line.split("\t"))) for line in done.stdout.splitlines()]


def test_braces_expand_as_in_bash(tmp_path):
    chance = random.Random(1)
    ranges = "01..12 3..1 -2..2 -02..1 8..010 0..10 1..9..3 9..1..-4 1..3..0 a..c e..a..2 1..b"

    def word(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(["", "a", "b/", r"\,", r"\{", r"\}"])
        if chance.random() < 0.2:
            return "{" + chance.choice(ranges.split()) + "}"
        inside = ",".join(word(depth - 1) for _ in range(chance.randint(1, 3)))
        return f"x{{{inside}}}{word(depth - 1)}"

    words = [word(2) for _ in range(500)] + ["{a{b,c}", "{a,b}}", "{{a,b}}", "a{,", "{}"]
    for each, expected in zip(words, in_bash(words, tmp_path), strict=True):
        choices = [choice.replace("\\", "") for choice in brace_choices(each, SHELL) if choice]
        assert choices == expected, each


@pytest.mark.parametrize("seed", range(4))
def test_wildcards_match_as_in_bash(tmp_path, seed):
    chance = random.Random(seed)
    for _ in range(200):
        above = chance.choices(["a", "B", "_a", ".a", "a-1"], k=chance.randint(0, 3))
        name = "".join(chance.choices("abB1_.-]![^* \\", k=chance.randint(1, 2)))
        tmp_path.joinpath(*above).mkdir(parents=True, exist_ok=True)
        tmp_path.joinpath(*above, f"{name}.t").touch()
    pieces = r"* * * * ? ? a B _ \. \* \[ \\ [ab] [^a] [!a] []a] [!]] [a-] [A-a] [b-a] [!b-a] [.]"
    pieces += r" [\]] [a\-b] [--1] [[] [[.a.]] [[=b=]1] [![:alpha:]_] [[:digit:][:upper:]]"
    classes = "alnum blank cntrl graph lower print punct space word xdigit"
    tokens = pieces.split() + [f"[[:{name}:]]" for name in classes.split()]

    def pattern():
        above = chance.choices(["**", "**", "*", "a", ".*", "[!a]*"], k=chance.randint(0, 2))
        return "/".join([*above, "".join(chance.choices(tokens, k=chance.randint(1, 2))) + "*t"])

    patterns, matched = [pattern() for _ in range(300)], 0
    for each, names in zip(patterns, in_bash(patterns, tmp_path), strict=True):
        # Before 5.2, bash lets `.*` match `.` and `..`.
        expected = sorted({name for name in names if not {".", ".."} & {*name.split("/")}})
        if expected:
            assert found(each, tmp_path) == expected, each
            matched += 1
        else:
            with pytest.raises(InputError, match="matches no file"):
                found(each, tmp_path)
    assert matched > 100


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
        ("a/**", "a/link: is a broken link"),
        ("x{1,2}", " x2: no such file"),
        ("{x1,*.gz}", r" \*.gz: matches no file"),
        ("[b]", "b/c: is a subfolder"),
        ("[[:digits:]]", "no class"),
        ("{1..99999999999}", "over 1,000,000 names"),
        ("{1..999}" * 4, "over 1,000,000 names"),
        ("{,}", "no such file"),
        ("x1/y", "Not a directory"),
        ("", "not a file name"),
    ],
)
def test_bad_inputs_are_named(folder, pattern, message):
    os.symlink("gone", f"{folder}/a/link")
    with pytest.raises(InputError, match=message):
        find_inputs([pattern], folder)


@pytest.mark.parametrize("pattern", ["empty", "hidden", "h*", "deep/**", "{empty,hidden}"])
def test_an_input_that_yields_no_file_is_an_error_even_beside_others(tmp_path, pattern):
    make(tmp_path, "data hidden/_SUCCESS hidden/.x deep/sub/.x")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds no file to read"):
        find_inputs(["data", pattern], str(tmp_path))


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
