"""Whole Pipes jobs: compiled programs, and a binary in Python that misbehaves on request."""

import functools
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import pytest
from support import aiomr, entries, in_order, parts, text, write

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.xdist_group("pipes")]
HERE = Path(__file__).parent
READER, WRITER = "-Dhadoop.pipes.java.recordreader=true", "-Dhadoop.pipes.java.recordwriter=true"
FAKE = [f"-Dhadoop.pipes.executable.interpretor={sys.executable}"]
FAKE += ["-program", HERE / "pipes_fake.py", READER]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    folder = tmp_path_factory.mktemp("pipes")
    flags = aiomr("pipes", "--cxxflags").stdout.decode().split()

    @functools.cache
    def build(name):
        source = HERE / "pipes_programs" / f"{name}.cc"
        old_default = "-std=gnu++98"  # As Apple's compiler may have.
        subprocess.run(["g++", old_default, source, *flags, "-o", folder / name], check=True)
        return folder / name

    return build


@pytest.fixture
def counts(here):
    rng = random.Random(6)
    words = [b"%c%d\xff" % (rng.choice(b"amz"), rng.randrange(500)) for _ in range(60_000)]
    lines = [b" ".join(words[at : at + 6]) for at in range(0, len(words), 6)]
    write("in/a", text(lines[:9000]))
    write("in/b", text(lines[9000:]))
    return [b"%s\t%d" % entry for entry in sorted(Counter(words).items())]


def pipes(*words, **options):
    return aiomr("pipes", "-input", "in", "-output", "out", *words, **options).stderr


def fake(how, *words, status=0, **env):
    if not Path("in").exists():
        write("in", "b\t1\na\t2\n")
    return pipes(*FAKE, WRITER, *words, status=status, env={"FAKE": how, **env})


def test_a_word_count_with_a_combiner_has_the_parts_of_streaming(built, counts):
    log = pipes(READER, WRITER, "-program", built("wordcount"), "-reduces", 3)
    write("counts", text(counts))
    aiomr(
        "streaming", "-input", "counts", "-output", "same", "-mapper", "cat", "-numReduceTasks", 3
    )
    assert parts() == parts("same")
    assert "\twords=60000\n" in log and f"\tkeys={len(counts)}\n" in log
    assert f"Reduce input groups={len(counts)}\n" in log


def test_a_partitioner_chooses_the_parts(built, counts):
    pipes(READER, WRITER, "-program", built("partitioner"), "-reduces", 3)
    low, high = [c for c in counts if c < b"m"], [c for c in counts if c >= b"m"]
    assert parts() == [text(low), text(high), b""]


def test_a_program_reads_its_splits_and_writes_its_files(built, counts):
    pipes("-program", built("own_io"), "-reduces", 2, "-jobconf", "mapred.map.tasks=5,a=b")
    assert entries("out") == ["_SUCCESS", "own-0", "own-1"]
    lines = b"".join(path.read_bytes() for path in Path("out").iterdir()).splitlines()
    assert in_order(lines) == text(counts)


@pytest.mark.parametrize(
    ("how", "problem"),
    [("error", "crashed on purpose"), ("exit", "status 0 before"), ("signal", "by SIGKILL")],
)
def test_a_crash_fails_the_job_with_its_stderr(built, counts, how, problem):
    log = pipes(READER, WRITER, f"-Dcrash.how={how}", "-program", built("crash"), status=1)
    assert problem in log and "    about to crash" in log
    assert entries() == ["in"]


@pytest.mark.parametrize(("given", "missing"), [([], "reader"), ([READER], "writer")])
def test_a_missing_flag_is_named(built, counts, given, missing):
    log = pipes(*given, "-program", built("wordcount"), status=1)
    assert f"add -D mapreduce.pipes.isjavarecord{missing}=true" in log


def test_a_program_that_is_not_executable_runs_and_is_left_alone(built, counts):
    program = write("wordcount", built("wordcount").read_bytes())
    pipes("-inputformat", "TextInputFormat", "-writer", "TextOutputFormat", "-program", program)
    assert parts() == [text(counts)]
    assert not program.stat().st_mode & 0o111


def test_a_map_only_job_keeps_its_output_without_the_writer_flag():
    write("in", "b\t1\na\n")
    pipes(*FAKE, "-reduces", 0)
    assert parts() == [b"b\t1\na\t\n"]


def test_more_than_the_socket_holds_goes_down_and_comes_up_at_once():
    lines = [b"%03d\t%s" % (number, b"x" * 100_000) for number in range(300)]
    write("in", text(reversed(lines)))
    fake("")
    assert parts() == [text(lines)]


def test_built_in_classes_can_stand_in_for_either_phase():
    write("in", "a\t1\na\t2\n")
    fake("", "-reduce", "LongSumReducer", "-reduces", 2)
    assert b"".join(parts()) == b"a\t3\n"
    fake("", "-map", "TokenCountMapper", "--overwrite", "-Dmapred.textoutputformat.separator==")
    assert [line[:2] for line in parts()[0].splitlines()] == [b"1=", b"2=", b"a=", b"a="]


def test_a_task_gets_its_variables_and_its_properties_under_both_names(here):
    log = fake("conf", "-reduces", 0, "-Dmine=${mapred.reduce.tasks}")
    conf = dict(line.split("\t", 1) for line in parts()[0].decode().splitlines())
    assert conf["map.input.file"] == conf["mapreduce.map.input.file"] == f"file:{here}/in"
    assert (conf["mine"], conf["mapred.task.partition"], conf["io.sort.mb"]) == ("0", "0", "100")
    names = "mapreduce.pipes.command.port mapreduce_pipes_command_port hadoop.pipes.command.port"
    names += " hadoop.pipes.shared.secret.location hadoop_pipes_shared_secret_location"
    assert "mode 0o600" in log and {*names.split()} <= {*log.split()}


def test_stray_connections_neither_take_nor_break_a_task(here):
    (here / "tmp").mkdir()
    log = fake("strays", TMPDIR=str(here / "tmp"))
    assert parts() == [b"a\t2\nb\t1\n"] and "\trecords=4\n" in log
    assert entries("tmp") == []


def test_a_wrong_answer_gets_no_task():
    assert "without answering with the job's secret" in fake("impostor", status=1)


def test_a_program_that_exits_without_connecting_fails():
    write("in", "a\n")
    log = pipes("-program", write("job", "#!/bin/sh\necho oops >&2\n"), status=1)
    assert "exited with status 0 without connecting" in log and "    oops" in log


@pytest.mark.parametrize(
    ("last_words", "problem"), [("63", "unknown code 99"), ("320561", "before it had finished")]
)
def test_a_bad_ending_fails_the_task(last_words, problem):
    assert problem in fake("", status=1, LAST_WORDS=last_words)


def test_a_program_that_stops_reading_times_out():
    write("in", text([b"x" * 1000] * 20_000))
    assert "timed out" in fake("deaf", "--timeout", 0.5, status=1)


def test_lingering_is_no_timeout_even_if_the_exit_is_seen_before_done():
    fake("nap", "--timeout", 0.6, "-reduces", 0)
    assert parts() == [b"b\t1\na\t2\n"]


@pytest.mark.parametrize("how", ["linger", "linger-and-fail"])
def test_lingering_tasks_hold_no_slot(how):
    for number in range(8):
        write(f"in/{number}", f"{number}\tx\n")
    log = fake(how, "--workers", 1, "--retries", 1, "--timeout", 20, TOGETHER="8")
    assert parts() == [text(b"%d\tx" % number for number in range(8))]
    assert "\trecords=16\n" in log
    assert log.count("Retrying") == (0 if how == "linger" else 9)


def test_resume_reuses_the_map_tasks():
    Path("broken").mkdir()  # Unlike a file's, its going changes nothing that is watched.
    fake("reduce-fails", "--resume", "-reduces", 2, status=1)
    Path("broken").rmdir()
    assert "reused 1 of 1 map tasks" in fake("reduce-fails", "--resume", "-reduces", 2)
    assert sorted(parts()) == [b"a\t2\n", b"b\t1\n"]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ([], "-program must be given"),
        (["-program", "absent"], "the program absent does not exist"),
        (["-mapper", "cat"], "unknown option -mapper"),
        (["-program"], "-program needs a value"),
        ([*FAKE, "-Dmapred.output.key.class=my.Key"], "is my.Key"),
    ],
)
def test_a_bad_command_line_is_explained(words, problem):
    write("in", "a\n")
    assert problem in pipes(*words, status=1)


def test_a_program_at_a_url_is_fetched_and_run(here):
    pytest.importorskip("fsspec")
    with ZipFile("programs.zip", "w") as archive:
        archive.write(HERE / "pipes_fake.py", "job.py")
    fake("", "-program", f"zip://job.py::file://{here}/programs.zip")
    assert parts() == [b"a\t2\nb\t1\n"]
