"""The C++ library for Pipes programs, with the tests in the runner's place."""

import base64
import hmac
import io
import random
import shutil
import socket
import struct
import subprocess
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import aiostream_mr

pytestmark = [
    pytest.mark.skipif(not shutil.which("g++"), reason="needs g++"),
    pytest.mark.xdist_group("g++"),  # So that the programs are built once.
]

HERE = Path(__file__).parent
INCLUDE = Path(aiostream_mr.__file__).parent / "hadoop/pipes/include"
SECRET = b"throwaway-secret"
# Each up message's fields: bytes, number or float.
FIELDS = {50: "bb", 51: "nbb", 52: "b", 53: "f", 54: "", 55: "nbb", 56: "nn", 57: "b"}
CLOSE, ABORT = b"\x08", b"\x09"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    builds = {
        "wordcount": ["-std=c++11", "wordcount.cc"],
        "partitioner": ["-std=c++17", "-O2", "partitioner.cc", "corners.cc"],
        "own_io": ["-std=c++20", "own_io.cc"],
        "crash": ["crash.cc"],
    }

    def build(name):
        strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
        command = ["g++", *strict, f"-I{INCLUDE}", *builds[name], "-o", folder / name]
        subprocess.run(command, cwd=HERE / "pipes_programs", check=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build, builds))
    return folder


def recorded(number, direction):
    (path,) = (HERE / "pipes_transcripts").glob(f"{number}-*.{direction}")
    return path.read_bytes()


def message(*fields):
    encoded = b""
    for field in fields:
        if isinstance(field, bytes):
            encoded += message(len(field)) + field
        else:
            encoded += bytes([field]) if field < 128 else b"\x8c" + field.to_bytes(4)
    return encoded


def digest(secret, text):
    return base64.b64encode(hmac.digest(secret, text, "sha1"))


def opening(properties=(), secret=SECRET):
    request = message(10, digest(secret, b"123"), b"123")
    return request + message(0, 0) + message(1, len(properties), *properties)


def map_task(pairs, reducers=1, properties=()):
    items = b"".join(message(4, *pair) for pair in pairs)
    return opening(properties) + message(3, b"", reducers, 1, 2, b"Key", b"Value") + items + CLOSE


def own_reader_task(path):
    split = message(f"file:{path}".encode()) + struct.pack(">qq", 0, path.stat().st_size)
    return opening() + message(3, split, 1, 0)


def decoded(up):
    """Return what an up stream means, whenever its counters and progress were sent."""
    stream = io.BytesIO(up)

    def number():
        first = int.from_bytes(stream.read(1), signed=True)
        return first if first >= -112 else int.from_bytes(stream.read(-112 - first))

    readers = {"n": number, "b": lambda: stream.read(number()), "f": lambda: stream.read(4)}
    seen = defaultdict(list)
    while stream.tell() < len(up):
        assert not seen[54], "DONE must come last"
        code = number()
        seen[50 if code == 51 else code].append(tuple(readers[kind]() for kind in FIELDS[code]))
    names, counters = {id_: name for id_, _, name in seen[55]}, Counter()
    for id_, amount in seen[56]:
        counters[names[id_]] += amount
    return {
        "answer": seen[57],
        "records": seen[50],
        "status": seen[52][-1:],
        "counters": counters,
        "done": bool(seen[54]),
    }


@pytest.fixture
def connected(programs, tmp_path):
    @contextmanager
    def start(name, secret=SECRET):
        (tmp_path / "secret").write_bytes(secret)
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(30)
            env = {
                "mapreduce_pipes_command_port": str(server.getsockname()[1]),
                "hadoop.pipes.shared.secret.location": "secret",
            }
            if name == "corners":
                name, env["CORNERS"] = "partitioner", "1"
            options = {"env": env, "cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
            with subprocess.Popen([programs / name], **options) as process:
                try:
                    with server.accept()[0] as link:
                        link.settimeout(30)
                        yield link, process
                finally:
                    process.kill()

    return start


@pytest.fixture
def run(connected):
    def exchange(name, down, problem="", secret=SECRET):
        with connected(name, secret) as (link, process):
            sender = threading.Thread(target=link.sendall, args=[down])
            sender.start()
            up = b""
            with suppress(ConnectionResetError):  # A failed program leaves messages unread.
                while piece := link.recv(1 << 20):
                    up += piece
            sender.join()
            stderr = process.stderr.read()
            assert problem in stderr if problem else not stderr
            assert process.wait() == (0 if problem else 1)
        return decoded(up)

    return exchange


@pytest.mark.parametrize(
    ("number", "name"), [(1, "wordcount"), (2, "wordcount"), (3, "partitioner")]
)
def test_answers_mean_what_hadoops_library_sent(run, number, name):
    assert run(name, recorded(number, "down")) == decoded(recorded(number, "up"))


def test_own_reader_and_writer_answer_as_recorded(run, tmp_path):
    # The recorded paths become relative ones of the same length.
    folder = tmp_path / "_data/out/_temporary/0/_temporary/attempt_local1_0001_r_000000_0"
    folder.mkdir(parents=True)
    (tmp_path / "_data/in").mkdir()
    (tmp_path / "_data/in/a.txt").write_text("the quick fox\nthe lazy dog\n")
    for number in (4, 5):
        down = recorded(number, "down").replace(b"file:/data", b"file:_data")
        assert run("own_io", down) == decoded(recorded(number, "up"))
    assert (folder / "own-0").read_text() == "dog\t1\nfox\t1\nlazy\t1\nquick\t1\nthe\t2\n"


def test_a_map_only_task_passes_any_bytes_and_skips_combiner_and_partitioner(run):
    expected = [
        (int(offset).to_bytes(8), line) for offset, line in decoded(recorded(6, "up"))["records"]
    ]
    assert run("corners", recorded(6, "down"))["records"][1:-1] == expected


def test_the_combiner_sees_keys_sorted_and_values_in_order(run):
    rng = random.Random(1)
    keys = [
        rng.choice([b"", b"a shared prefix"]) + bytes(rng.choices(b"\0a\xff", k=rng.randrange(11)))
        for _ in range(20_000)
    ]
    pairs = [(key, rng.choice([b"", b"1", b"2", b"22", b"23"])) for key in keys]
    pairs.append((b"k" * 300_000, b"v" * 400_000))
    joined = defaultdict(bytes)
    for key, value in [(b"first", b"Value"), *pairs, (b"last", b"closed")]:
        joined[key] += value + b","

    up = run("corners", map_task([*pairs, (b"first", b"stop"), (b"first", b"unread")], reducers=3))

    assert up["records"] == [(len(key) % 3, key, joined[key]) for key in sorted(joined)]
    assert up["counters"] == {b"records": len(pairs) + 2}
    assert up["status"] == [(b"at first",)]


@pytest.mark.parametrize("mebibytes", [1, 100])
def test_the_combiner_runs_early_when_its_memory_is_full(run, mebibytes):
    words = [b"%d" % number for number in random.Random(2).choices(range(30_000), k=90_000)]
    lines = [(b"", b" ".join(words[at : at + 9])) for at in range(0, len(words), 9)]
    limit = [b"mapreduce.task.io.sort.mb", b"%d" % mebibytes]

    records = run("wordcount", map_task(lines, properties=limit))["records"]

    totals = Counter()
    for word, count in records:
        totals[word] += int(count)
    assert totals == Counter(words)
    assert (len(records) > len(totals)) == (mebibytes == 1)


def test_values_left_unread_are_skipped(run):
    groups = message(6, b"a", 7, b"1", 7, b"stop", 7, b"2", 6, b"b", 7, b"3")
    up = run("corners", opening() + message(5, 0, 1) + groups + CLOSE)
    assert up["records"] == [(b"a", b"1,"), (b"b", b"3,")]


@pytest.mark.parametrize("length", [1, 64, 65, 119, 120, 511])
def test_secrets_of_any_length_authenticate(run, length):
    secret = random.Random(length).randbytes(length)
    up = run("wordcount", opening(secret=secret) + message(5, 0, 1) + CLOSE, secret=secret)
    assert up["answer"] == [(digest(secret, digest(secret, b"123")),)]


def test_a_runner_without_the_secret_gets_no_answer(run):
    assert not run("wordcount", opening(secret=b"other"), "failed to authenticate")["answer"]


FAILURES = {
    "crashed on purpose": ("crash", map_task([(b"", b"a")])),
    "Exception: crashed": ("crash", map_task([(b"", b"a")], 1, [b"crash.how", b"exception"])),
    "Aborted by driver": ("wordcount", map_task([])[:-1] + ABORT),
    "Unknown binary command 99": ("wordcount", map_task([])[:-1] + message(99)),
    "version 1 not supported": ("wordcount", opening()[:-4] + message(0, 1)),
    "RecordReader not defined": ("wordcount", opening() + message(3, b"", 1, 0)),
    "RecordWriter not defined": ("wordcount", opening() + message(5, 0, 0)),
    "not found in JobConf": ("own_io", opening() + message(5, 0, 0)),
    "converting 'x'": ("wordcount", opening() + message(5, 0, 1, 6, b"a", 7, b"x")),
}


@pytest.mark.parametrize("problem", FAILURES)
def test_a_failure_is_explained_and_never_ends_in_done(run, problem):
    assert not run(*FAILURES[problem], problem)["done"]


@pytest.mark.parametrize("name", ["wordcount", "own_io"])
def test_a_program_ends_when_the_runner_goes(connected, tmp_path, name):
    (tmp_path / "in").write_bytes(b"a b c\n" * 3_000_000)
    down = own_reader_task(tmp_path / "in") if name == "own_io" else map_task([])[:-1]
    with connected(name) as (link, process):
        link.sendall(down)
        link.recv(1)
        link.close()
        assert "Lost the runner" in process.communicate(timeout=30)[1]


def test_started_by_hand_a_program_says_how_to_run_it(programs):
    done = subprocess.run([programs / "wordcount"], env={}, capture_output=True, text=True)
    assert "aiomr pipes -program" in done.stderr
