"""One call of an `fs` command."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from aiostream_mr.errors import JobError
from aiostream_mr.hadoop.shim.namespace import MISSING, Item, Namespace, PathError


class Misuse(Exception):
    """The words do not fit the command."""


class Console(Protocol):
    def write(self, data: bytes | memoryview) -> None: ...
    def line(self, text: str) -> None: ...
    def warn(self, text: str) -> None: ...


class Call:
    def __init__(
        self,
        name: str,
        flags: dict[str, str],
        words: list[str],
        namespace: Namespace,
        console: Console,
    ) -> None:
        """Each flag has its value, or an empty one."""
        self.name, self.flags, self.words = name, flags, words
        self.namespace, self.console = namespace, console
        self.has_failed = False

    def note(self, text: str) -> None:
        self.console.warn(f"{self.name}: {text}")

    @contextmanager
    def trying(self, shown: str) -> Iterator[None]:
        """Report a failure and carry on, as Hadoop does from one path to the next."""
        try:
            yield
        except BrokenPipeError:
            raise
        except (OSError, JobError) as error:
            self.has_failed = True
            is_ours = isinstance(error, JobError)
            problem = getattr(error, "strerror", None) or str(error)
            self.note(str(error if is_ours else PathError(shown, problem)))

    def matches(self, patterns: list[str], missing_ok: bool = False) -> list[Item]:
        items: list[Item] = []
        for pattern in patterns:
            with self.trying(pattern):
                items += (found := self.namespace.glob(pattern))
                if not found and not missing_ok:
                    raise PathError(pattern, MISSING)
        return items

    def each_to_make(self, action: Callable[[Item], object]) -> None:
        """Act on every operand, whether it exists or not."""
        for word in self.words:
            with self.trying(word):
                self.each(self.namespace.expand(word), action)

    def each(self, items: Iterable[Item], action: Callable[[Item], object]) -> None:
        for item in items:
            with self.trying(item.shown):
                action(item)
