"""Jobs on a real Dask scheduler and three workers, on loopback."""

import asyncio
import gzip
import json
import random
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from support import AIOMR, SUM, WORDS, aiomr, entries, parts, text, wait_until, write

from aiostream_mr import Job, MachineError, TaskFinished, run, task
from bench.dask_cluster import Cluster

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.xdist_group("cluster")]
# The first task to pass `mkdir` stops here, and says which worker to kill.
TRAP = """#!/bin/bash
if [[ $TRAP = $1 && ($1 = reduce || $mapreduce_task_partition -ge 4) ]] && mkdir trapped 2>/dev/null
then echo $PPID > pid; mv pid victim; sleep 600; fi
echo reporter:counter:g,$1,1 >&2
exec bash $1.sh
"""
RUN = "run", "--input=in", "--split-size=30K", "--mapper=./trap map"
JOBS = {
    "word count": (
        WORDS,
        SUM,
        [*RUN, "--combiner", SUM, "--reducer=./trap reduce", "--reducers=4"],
    ),
    "secondary sort": (
        "cat",
        "cat",
        [*RUN, "--reducer=./trap reduce", "--reducers=5", "--sort=-k1,1 -k2,2nr", "--memory=100K"],
    ),
    "hadoop": (
        WORDS,
        SUM,
        [
            *("streaming", "-input", "in", "-Dmapred.map.tasks=9", "-numReduceTasks", "5"),
            *("-mapper", "./trap map", "-reducer", "./trap reduce"),
        ],
    ),
    "map-only": ("rev", "", [*RUN, "--reducers=0"]),
}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(started):
    started.fill(3)
    yield started
    wait_until(lambda: not started.leftovers())


def make_input():
    rng = random.Random(1)
    write(
        "in/a", text(b"k%d\t%d" % (rng.randrange(900), rng.randrange(999)) for _ in range(30_000))
    )
    write("in/b.gz", gzip.compress(b"k1\t5\r\nz\t1"))


def test_the_output_may_be_one_file(cluster):
    make_input()
    aiomr("run", "in", "--reducers=3", "-o", "out.gz", "--cluster", cluster.address)
    assert gzip.decompress(Path("out.gz").read_bytes()) == aiomr("run", "in").stdout


def counters_in(log):
    return sorted(re.findall(r"(?:g\.|\t\t)((?:map|reduce|Map input records)=\d+)", log))


@pytest.mark.parametrize(
    ("name", "kill"),
    [
        ("word count", None),
        ("word count", "map"),
        ("secondary sort", "reduce"),
        ("hadoop", "reduce"),
        ("map-only", "map"),
    ],
)
def test_the_output_is_that_of_a_local_run_even_if_a_worker_dies(cluster, name, kill):
    mapper, reducer, flags = JOBS[name]
    make_input()
    write("trap", TRAP).chmod(0o755)
    write("map.sh", mapper)
    write("reduce.sh", reducer)
    local = aiomr(*flags, "--output", "local")

    setting = "-cmdenv" if name == "hadoop" else "--env"
    command = [
        *AIOMR,
        *flags,
        "--output",
        "out",
        "--cluster",
        cluster.address,
        setting,
        f"TRAP={kill}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        if kill:
            wait_until(lambda: Path("victim").exists() or job.poll() is not None, 60)
            cluster.kill(int(Path("victim").read_text()))
        log = job.communicate(timeout=100)[1]

    assert job.returncode == 0, log
    assert b"".join(parts()) == b"".join(parts("local"))
    assert name != "hadoop" or parts() == parts("local")
    assert counters_in(log) == counters_in(local.stderr) != []
    assert ("map tasks will run again" in log) == bool(kill and reducer) or kill == "map"
    assert not [name for name in entries() if name.startswith(".")]


async def test_the_library_takes_a_client_and_files_are_shipped(cluster):
    from distributed import Client

    make_input()
    write("elsewhere/map", "#!/bin/sh\ncat >/dev/null; cat data/word")
    write("elsewhere/data/word", "shipped\n")
    events = []
    async with Client(cluster.address, asynchronous=True) as client:
        files = ["elsewhere/map", "elsewhere/data"]
        job = Job(inputs="in", output="out", mapper="map", files=files, cluster=client)
        await run(job, on_event=events.append)
    assert parts() == [b"shipped\n" * 2]
    assert all(event.worker.startswith("w") for event in events if isinstance(event, TaskFinished))


async def test_workers_may_be_threads_of_this_process(monkeypatch):
    from distributed import Client, Scheduler, Worker

    monkeypatch.setattr("distributed.comm.inproc.global_manager._ip", "127.0.0.1")
    make_input()
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with (
        Scheduler(protocol="inproc", **quiet) as scheduler,
        Worker(scheduler.address, nthreads=1, **quiet),
        Worker(scheduler.address, nthreads=1, **quiet),
        Client(scheduler.address, asynchronous=True) as client,
    ):
        await run(Job(inputs="in", output="out", mapper="sleep 0.2; cat", cluster=client))
    await run(Job(inputs="in", output="local"))
    assert parts() == parts("local")


def test_a_failure_and_a_report_name_the_worker(cluster):
    make_input()
    flags = "--input=in", "--output=out", "--cluster", cluster.address, "--report=report.json"
    log = aiomr("run", *flags, "--reducer", "echo why >&2; exit 3", status=1).stderr
    assert re.search(r"on worker w\d+, task reduce-00000 failed: the reducer exited", log)
    assert "[reduce-00000] why" in log and entries() == ["in", "report.json"]
    assert re.search(r'"worker": "w\d+"', json.dumps(json.loads(Path("report.json").read_text())))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_client_kills_the_remote_programs(cluster, number):
    make_input()
    flags = "--input=in", "--output=out", "--cluster", cluster.address, "--memory=50K"
    with subprocess.Popen(
        [*AIOMR, "run", *flags, "--reducer", "echo $$ > p; mv p pid; sleep 600"]
    ) as job:
        wait_until(Path("pid").exists, 60)
        reducer = psutil.Process(int(Path("pid").read_text()))
        assert cluster.leftovers()
        job.send_signal(number)
    wait_until(lambda: not reducer.is_running() and entries() == ["in", "pid"])


async def test_a_job_fails_when_every_worker_has_gone(cluster, monkeypatch):
    monkeypatch.setattr("aiostream_mr.cluster.scaling.NO_WORKERS_SECONDS", 0.5)
    write("in", "a\n")
    job = Job(inputs="in", output="out", mapper="touch begun; sleep 600", cluster=cluster.address)
    running = asyncio.create_task(run(job))
    await asyncio.to_thread(wait_until, Path("begun").exists, 60)
    for worker in cluster.workers:
        cluster.kill(worker.pid)
    with pytest.raises(MachineError, match="lost all its workers"):
        await asyncio.wait_for(running, 60)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_lost_scheduler_gives_one_short_error(tmp_path_factory, number):
    write("in", "a\n")
    with Cluster(tmp_path_factory.mktemp("doomed")) as cluster:
        cluster.fill(1)
        flags = "--input=in", "--output=out", "--mapper=touch begun; sleep 600"
        command = [*AIOMR, "run", *flags, "--cluster", cluster.address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
            wait_until(Path("begun").exists, 60)
            cluster.scheduler.send_signal(number)
            log = job.communicate(timeout=60)[1]
        wait_until(lambda: not cluster.leftovers())
    assert job.returncode == 1 and "cannot use the cluster" in log and "Traceback" not in log
    assert entries() == ["begun", "in"]


async def test_jobs_that_run_at_once_share_each_workers_memory(cluster):
    from distributed import Client

    def budgets(dask_worker):
        plugins = (plugin for name, plugin in dask_worker.plugins.items() if name[:4] == "job_")
        return [id(plugin.state.context.budget) for plugin in plugins]

    write("in", "a\n")
    mapper = "touch begun$N; until [ -e done ]; do sleep 0.05; done"
    jobs = [
        Job(inputs="in", output=n, mapper=mapper, env={"N": n}, cluster=cluster.address)
        for n in "12"
    ]
    running = asyncio.gather(*map(run, jobs))
    await asyncio.to_thread(wait_until, lambda: {"begun1", "begun2"} <= {*entries()}, 60)
    async with Client(cluster.address, asynchronous=True) as client:
        found = await client.run(budgets)
    write("done", "")
    await running
    assert all(first == second for first, second in found.values())


def test_compressed_parts_are_written_by_several_workers_at_once(cluster):
    make_input()
    meet = "cat; touch r$$; until [ $(ls r* | wc -l) = 2 ]; do sleep 0.05; done"
    flags = "--input=in", "--output=out", "--reducers=2", "--compress=gzip", "--timeout=20"
    aiomr("run", *flags, "--reducer", meet, "--cluster", cluster.address)


async def test_a_straggler_is_overtaken_and_killed(cluster):
    make_input()
    mapper = "cat; [[ $mapreduce_task_attempt_id != *_m_000000_0 ]] || sleep 600"
    job = Job(inputs="in", output="out", mapper=mapper, speculate=True, cluster=cluster.address)
    assert (await asyncio.wait_for(run(job), 60)).map_tasks == 2


@pytest.mark.parametrize("flag", ["--input", "--output"])
def test_a_worker_that_cannot_see_a_path_is_named(cluster, flag):
    make_input()
    paths = {"--input": "in/a", "--output": "out"}
    # The first names another file in each process, and the second is in the client's memory.
    paths[flag] = {"--input": "/proc/self/cwd/in/a", "--output": "memory://out"}[flag]
    words = [word for pair in paths.items() for word in pair]
    log = aiomr("run", *words, "--cluster", cluster.address, status=1).stderr
    assert re.search(r"on worker w\d+, .*worker", log)


@pytest.mark.parametrize(
    ("source", "cause"), [("__version__ = '0.0'", "aiomr 0.0"), ("import nonesuch", "no aiomr")]
)
def test_a_worker_without_this_aiomr_is_named(cluster, here, source, cause):
    make_input()
    write("other/aiostream_mr/__init__.py", source)
    odd = cluster.add_worker(PYTHONPATH=str(here / "other"))
    try:
        log = aiomr(
            "run", "--input=in", "--output=out", "--cluster", cluster.address, status=1
        ).stderr
    finally:
        cluster.kill(odd.pid)
    assert re.search(rf"worker w\d+ has {cause}", log)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--output=out", "stdin"),
        ("--input=.", "stdout"),
        ("--input=. --output=o --resume", "--resume"),
    ],
)
def test_options_that_cannot_work_are_refused_by_name(flags, named):
    assert named in aiomr("run", *flags.split(), "--cluster=tcp://127.0.0.1:1", status=2).stderr


def test_a_local_job_imports_nothing_of_dask():
    log = aiomr("run", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "aiostream_mr.engine" in log and "dask" not in log and "distributed" not in log


async def test_callables_keep_their_values_and_types(cluster):
    def mapper(line):
        task.count("g", "halves", 0.5)
        yield int(line) % modulus, int(line)

    modulus = 2
    write("in", text(b"%d" % number for number in range(1000)))
    stages = {"mapper": mapper, "reducer": lambda key, values: [(key, max(values))]}
    job = Job(inputs="in", output="out", split_size="1K", cluster=cluster.address, **stages)
    assert (await run(job)).counters == {"g": {"halves": 500.0}}
    assert parts() == [b"0\t998\n1\t999\n"]
