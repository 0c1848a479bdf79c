"""Several jobs run as one, from Python and from a job file."""

import asyncio
import pickle
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from support import AIOMR, SUM, WORDS, aiomr, entries, holdings, parts, wait_until, write

from aiostream_mr import Job, JobError, Notice, TaskFailed, run, run_sync, stream

pytestmark = pytest.mark.usefixtures("here")
COUNT = "echo reporter:counter:g,n,1 >&2"


def step(**settings):
    return Job(tmp_dir="tmp", **settings)


async def test_each_step_feeds_the_next_and_the_result_adds_up():
    write("in", "b a b\nc b a\n")
    result = await run(
        [
            step(inputs="in", mapper=f"{COUNT}; {WORDS}", reducer=SUM, reducers=2),
            step(mapper="""awk '{print $2 "\\t" $1}'"""),
            step(reducer=f"{COUNT}; ls tmp | wc -l | tr -d ' '; cut -f2", output="out"),
        ]
    )
    assert parts() == [b"1\nc\na\nb\n"]  # The first intermediate had gone by step 3.
    assert result.counters == {"g": {"n": 2}}
    assert (result.map_tasks, result.reduce_tasks) == (4, 4)
    assert [len(each.parts) for each in result.steps] == [0, 0, 1]
    assert entries() == ["in", "out", "tmp"] and not entries("tmp")


@pytest.mark.parametrize("compress", [None, "gzip"])
@pytest.mark.parametrize("own", [None, "own", b"\xef\xbb\xbfhead\r\nz\r\n"])
async def test_parts_are_read_exactly_and_own_inputs_as_usual(compress, own):
    written = b"\xef\xbb\xbfa\r\nb\rc\r\n"
    write("data", written)
    write("own", b"\xef\xbb\xbfhead\r\nz\r\n")
    mapper = "cat data; echo side > ${mapreduce_task_output_dir#file:}/part-side"
    first = step(inputs=b"x", mapper=mapper, reducers=0, compress=compress)
    second = step(inputs=own, header=bool(own), mapper="cat", reducers=0, split_size=2)
    async with stream([first, second]) as lines:
        output = b"".join([line async for line in lines])
    assert output == written + (b"head\nz\n" if own else b"")


def test_an_empty_output_is_an_input():
    write("bad.gz", b"\x1f\x8b\x08cut")  # Once it is skipped, the first step has no parts.
    first = step(inputs="bad.gz", skip_bad_files=1, reducers=0)
    run_sync([first, step(), step(reducer="wc -l", output="out")])
    assert parts()[0].split() == [b"0"]


def test_a_step_can_join_the_named_output_of_an_earlier_one():
    first = step(inputs=b"a\n", output="mid")
    run_sync([first, step(mapper="tr a b"), step(inputs="mid", output="out")])
    assert parts("mid") == [b"a\n"] and parts() == [b"a\nb\n"]


@pytest.mark.parametrize(
    ("last", "problem"),
    [
        ({"output": "old"}, "already exists"),
        ({"output": "old", "overwrite": True}, "holds the input"),
        ({"output": "mid/inner"}, "overlaps"),
        ({"mapper": "no-such-program"}, "no-such-program"),
        ({"inputs": "missing"}, "no such file"),
        ({"replay": "map-00000"}, "--replay"),
    ],
)
def test_refusals_come_before_any_step_runs(last, problem):
    run_sync(step(inputs=b"a\n", output="old"))
    with pytest.raises(JobError, match=f"^step 3: .*{problem}"):
        run_sync([step(inputs="old", mapper="touch ran", output="mid"), step(), step(**last)])
    assert entries() == ["old", "tmp"] and not entries("tmp")


def test_a_failure_names_its_step_and_leaves_nothing():
    with pytest.raises(TaskFailed) as caught:
        run_sync([step(inputs=b"a\n"), step(mapper="exit 3"), step(output="out")])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.step, error.status, error.replay) == (2, 3, "")
    assert str(error).startswith("step 2: task map-00000 failed")
    assert entries() == ["tmp"] and not entries("tmp")


async def test_cancelling_leaves_nothing():
    before = holdings()
    jobs = [step(inputs=b"a\n"), step(mapper="touch ran; sleep 60", output="out")]
    running = asyncio.create_task(run(jobs))
    while not (entries().count("ran") or running.done()):
        await asyncio.sleep(0.01)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert entries() == ["ran", "tmp"] and not entries("tmp") and holdings() == before


def test_sigkill_leaves_no_intermediate():
    write("job", 'input="job"\ntmp-dir="tmp"\n[[step]]\n[[step]]\nmapper="touch ran; sleep 60"')
    with subprocess.Popen([*AIOMR, "run", "--job", "job"]) as engine:
        wait_until(Path("ran").exists)
        assert entries("tmp")
        engine.kill()
    wait_until(lambda: not entries("tmp"))


@pytest.mark.parametrize("middle", [None, "mid"])
@pytest.mark.parametrize(
    ("edited", "redone"), [("3.sh", "3"), ("2.sh", "23"), ("1.sh", "123"), ("in", "123")]
)
def test_resume_redoes_a_changed_step_and_those_after_it(edited, redone, middle):
    write("in", "a\n")
    for number in "123":
        write(f"{number}.sh", f"printf {number} >> log; {COUNT}; cat\n")
    jobs = [
        step(inputs="in", mapper="bash 1.sh"),
        step(mapper="bash 2.sh", resume=True, output=middle),
        step(mapper="bash 3.sh", reducer="false", output="out"),
    ]
    with pytest.raises(TaskFailed):
        run_sync(jobs)
    write("log", "")
    write(edited, Path(edited).read_text() + ("b\n" if edited == "in" else "echo b\n"))
    events = []
    result = run_sync([*jobs[:2], replace(jobs[2], reducer="cat")], on_event=events.append)
    assert Path("log").read_text() == redone and parts() == [b"a\nb\n"]
    assert result.counters == {"g": {"n": 3}}
    assert sum(isinstance(e, Notice) and "skipped" in e.text for e in events) == 3 - len(redone)
    assert not [name for name in entries() if name.startswith(".")] and not entries("tmp")


@pytest.mark.parametrize(
    ("is_damaged", "inputs", "log"),
    [(False, "in", "12"), (True, "in", "1212"), (False, b"a", "1212")],
)
def test_the_interrupted_step_resumes_unless_its_input_is_in_doubt(is_damaged, inputs, log):
    write("in", "a\n")
    first = step(inputs=inputs, mapper="printf 1 >> log; cat", resume=True)
    second = step(mapper="printf 2 >> log; cat")
    with pytest.raises(TaskFailed):
        run_sync([first, replace(second, reducer="false"), step(output="out")])
    if is_damaged:
        write(next(Path().glob(".aiomr-chain-*/output-1/part-*")), "x\n")
    run_sync([first, second, step(output="out")])
    assert Path("log").read_text() == log and parts() == [b"a\n"]


def test_a_job_file_has_defaults_that_flags_and_steps_override():
    write("in", "head\tn\nx\t1\n")
    toml = """\ufeffinput = "in"
        output = "unused"
        header = true
        env = {A = "top", B = "top", C = "top"}
        [[steps]]
        key_fields = 2
        [[steps]]
        key-fields = 2
        [[steps]]
        reducer = ["sh", "-c", "cat; echo $A $B $C"]
        env = ["C=step"]"""
    write("jobs/job.toml", toml)
    aiomr("run", "--job", "jobs/job.toml", "--output", "out", "--env", "B=flag", "--env", "C=flag")
    assert parts() == [b"head\tn\nx\t1\ntop flag step\n"] and entries() == ["in", "jobs", "out"]


def test_only_a_single_job_offers_a_replay():
    write("one", "mapper = 'exit 3'")
    write("two", "[[step]]\n[[step]]\nmapper = 'exit 3'")
    assert "--replay map-00000" in aiomr("run", "--job", "one", stdin=b"a\n", status=1).stderr
    said = aiomr("run", "--job", "two", stdin=b"a\n", status=1).stderr
    assert "step 2: task map-00000" in said and "replay" not in said


@pytest.mark.parametrize(
    ("toml", "problem"),
    [
        ("maper = 'cat'", "unknown key 'maper'; did you mean mapper?"),
        ("[[step]]\n[[step]]\nworkers = true", "step 2: workers: must be a whole number"),
        ("[[step]]\nheader = 'no'", "step 1: header: must be true or false"),
        ("[[step]]\nretries = -1", "step 1: --retries must be"),
        ("[[step]]\nquiet = true", "step 1: quiet is for the whole run"),
        ("input = 'a'\ninputs = 'b'", "inputs is given twice"),
        ("env = ['A']", "env: must look like NAME=VALUE"),
        ("[step]\nmapper = 'cat'", "step must be one or more"),
        ("mapper = ", "not valid TOML"),
        (b"\xff", "not valid TOML"),
    ],
)
def test_a_bad_job_file_is_explained(toml, problem):
    write("job.toml", toml)
    assert f"job.toml: {problem}" in aiomr("run", "--job", "job.toml", status=2).stderr


async def test_a_chain_runs_isolated():
    jobs = [step(inputs=b"a\n"), step(inputs=b"b\n", output="out")]
    assert len((await run(jobs, isolated=True)).steps) == 2 and parts() == [b"a\nb\n"]
