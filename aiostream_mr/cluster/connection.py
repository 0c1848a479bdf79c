"""A job's own client of the cluster. Every method blocks, so each is called in the pool."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client

from aiostream_mr.cluster.messages import TOPIC, Setup
from aiostream_mr.cluster.plugins import JobSchedulerPlugin, JobWorkerPlugin
from aiostream_mr.errors import JobError, MachineError, SettingsError
from aiostream_mr.urls import redacted
from aiostream_mr.version import __version__

CONNECT_SECONDS = 10
# Plain text, since a worker without aiomr could not unpickle a function of ours.
VERSION = "__import__('aiostream_mr').__version__"


class JobClient(Client):  # type: ignore[misc]
    async def _reconnect(self) -> None:
        """The job ends with its connection. Dask logs a traceback if closed while it retries."""
        self.scheduler_comm = None
        for state in self.futures.values():
            state.cancel("the connection to its scheduler was lost")
        await self._close()


class Connection:
    """A caller's Client may be asynchronous and outlives the job, so only its address is used."""

    def __init__(self, cluster: str | Client, job_id: str) -> None:
        self._job_id = job_id
        if isinstance(cluster, str):
            address, security = cluster, None
        elif isinstance(cluster, Client) and cluster.scheduler:
            address, security = cluster.scheduler.address, cluster.security
        else:
            raise SettingsError("--cluster takes an address, or a distributed.Client that is open")
        self.name = redacted(address)
        with self.errors():
            self.client = JobClient(
                address,
                timeout=CONNECT_SECONDS,
                security=security,
                set_as_default=False,
                name="aiomr",
            )
        self._is_installed = False

    def count_threads(self) -> int:
        with self.errors():
            return int(sum(self.client.nthreads().values()))

    def require_aiomr(self) -> None:
        with self.errors():
            versions = {
                f"worker {name}": found for name, found in self.by_name(eval, VERSION).items()
            }
            try:
                versions["the scheduler"] = self.client.run_on_scheduler(eval, VERSION)
            except ImportError as error:
                versions["the scheduler"] = error
        for name, version in versions.items():
            if version != __version__:
                has = f"aiomr {version}" if isinstance(version, str) else f"no aiomr ({version})"
                raise MachineError(f"{name} has {has}; install aiostream-mr {__version__} there")

    def install(self, setup: Setup, on_progress: Callable[[Any], None]) -> list[str]:
        """Return the workers that have the job by now. One that is just joining may not."""
        with self.errors():
            self.client.subscribe_topic(TOPIC, on_progress)
            self.client.register_plugin(
                JobSchedulerPlugin(self._job_id, self.client.id, setup.job.reducers != 0)
            )
            self._is_installed = True
            return list(self.client.register_plugin(JobWorkerPlugin(setup)))

    def by_address(
        self, function: Callable[..., Any], *arguments: Any, at: list[str] | None = None
    ) -> dict[str, Any]:
        """Call a function on the live workers. One that fails, or dies, gives its exception."""
        with self.errors():
            alive = [address for address in self.client.nthreads() if at is None or address in at]
            if not alive:
                return {}
            return dict(self.client.run(function, *arguments, workers=alive, on_error="return"))

    def by_name(
        self, function: Callable[..., Any], *arguments: Any, at: list[str] | None = None
    ) -> dict[str, Any]:
        with self.errors():
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
        answers = self.by_address(function, *arguments, at=at)
        return {
            str(workers.get(address, {}).get("name", address)): answer
            for address, answer in answers.items()
            if not isinstance(answer, OSError)  # It has died, and Dask will notice.
        }

    def uninstall(self) -> None:
        """Return once the workers have killed the job's programs and removed its scratch."""
        if self._is_installed and self.client.status == "running":
            with suppress(Exception):
                self.client.unregister_worker_plugin(self._job_id)

    def close(self) -> None:
        self.client.close()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except JobError:
            raise
        except Exception as error:  # Dask has many types for a connection that fails.
            problem = redacted(str(error) or type(error).__name__)
            raise MachineError(f"cannot use the cluster at {self.name}: {problem}") from None
