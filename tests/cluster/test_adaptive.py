"""Jobs on a LocalCluster that starts with no workers, on loopback."""

import asyncio

import dask
import pytest
from distributed import LocalCluster
from support import parts, write

from aiostream_mr import Job, MachineError, Notice, TaskFinished, run

pytestmark = pytest.mark.usefixtures("here")
# No map task ends until three have begun. The reducer then leaves two workers idle for a while.
MAPPER = "touch m$$; until [ $(ls m* | wc -l) -ge 3 ]; do sleep 0.05; done; cat"
REDUCER = "sleep 1; touch reduced; until [ -e counted ]; do sleep 0.05; done; cat"


@pytest.fixture
async def cluster(monkeypatch):
    monkeypatch.setattr("aiostream_mr.cluster.scaling.WORKER_POLL_SECONDS", 0.1)
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "processes": False}
    async with LocalCluster(
        n_workers=0, threads_per_worker=1, asynchronous=True, **quiet, **loopback
    ) as started:
        yield started


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


async def test_it_grows_from_zero_keeps_map_output_and_shrinks_afterwards(cluster, here):
    for number in range(6):
        write(f"in/{number}", f"{number}\n")
    cluster.adapt(minimum=0, maximum=3, interval="50ms", wait_count=2, target_duration="100ms")
    address, events = cluster.scheduler_address, []
    job = Job(
        inputs="in", output="out", mapper=MAPPER, reducer=REDUCER, split_size=2, cluster=address
    )
    async with asyncio.timeout(60), asyncio.TaskGroup() as group:
        group.create_task(run(job, on_event=events.append))
        await until((here / "reduced").exists)
        assert len(cluster.scheduler.workers) == 3
        write("counted", "")
        await until(lambda: not cluster.scheduler.workers)

    assert parts() == [b"0\n1\n2\n3\n4\n5\n"]
    assert len({event.worker for event in events if isinstance(event, TaskFinished)}) == 3
    assert not [event for event in events if isinstance(event, Notice) and "lost" in event.text]


async def test_a_cluster_that_gets_no_worker_is_an_error(cluster):
    write("in", "a\n")
    with (
        dask.config.set({"distributed.scheduler.no-workers-timeout": "200ms"}),
        pytest.raises(MachineError, match="has no workers"),
    ):
        await run(Job(inputs="in", output="out", cluster=cluster.scheduler_address))
