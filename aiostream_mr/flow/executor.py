"""The pool, for code that wants futures."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, wait
from typing import ParamSpec, TypeVar

from aiostream_mr.flow.pool import POOL, waiting

P = ParamSpec("P")
T = TypeVar("T")


class _PoolExecutor(Executor):
    """For use while a job holds the pool."""

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()

        def step() -> None:
            try:
                future.set_result(work(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        future.set_running_or_notify_cancel()
        with POOL as pool:
            pool.start(step)
        return future


EXECUTOR = _PoolExecutor()


def all_of(steps: Iterable[Callable[[], T]]) -> list[T]:
    """Run steps in the pool. Return or raise only after all have finished."""
    with POOL, waiting():
        futures = list(map(EXECUTOR.submit, steps))
        wait(futures)
    return [future.result() for future in futures]
