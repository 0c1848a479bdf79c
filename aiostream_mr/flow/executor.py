"""The pool, for code that wants futures."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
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


def in_order(steps: Iterable[Callable[[], T]], at_once: int) -> Iterator[T]:
    """Run steps in the pool, a few ahead of the caller, and yield their results."""
    pending: deque[Future[T]] = deque()

    def oldest() -> T:
        with waiting():
            return pending.popleft().result()

    with POOL:
        try:
            for step in steps:
                pending.append(EXECUTOR.submit(step))
                if len(pending) >= at_once:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            with waiting():
                wait(pending)
