"""Decides whether a task has been done before, and keeps it if it has not."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from aiostream_mr.blocks import Blocks
from aiostream_mr.engine.attempt import Attempt, Work
from aiostream_mr.engine.resume import contents
from aiostream_mr.engine.resume.contents import PART, SIDE
from aiostream_mr.engine.resume.fingerprint import Fingerprint, input_version
from aiostream_mr.engine.resume.state import State, digest
from aiostream_mr.engine.tasks import Tasks
from aiostream_mr.engine.variables import OLD_NAMES
from aiostream_mr.errors import MachineError
from aiostream_mr.events import Phase
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.process.files import read_blocks

CUTS = "cuts"
_NUMBERED = ("mapreduce_task_partition", "mapreduce_task_id", "mapreduce_task_attempt_id")
NUMBER_VARIABLES = {*_NUMBERED, *(OLD_NAMES[name] for name in _NUMBERED)}


class Keeper:
    """`expect` is called on the loop, for tasks in order. The other methods block."""

    def __init__(
        self,
        state: State,
        fingerprints: Mapping[Phase, Fingerprint],
        tasks: Tasks,
        job_variables: Mapping[str, str],
    ) -> None:
        self.state, self._fingerprints = state, fingerprints
        self._tasks, self._job_variables = tasks, job_variables
        self._tasks_by_file: Counter[str] = Counter()
        self._names: dict[tuple[Phase, int], str] = {}
        self._keys: dict[tuple[Phase, int], str] = {}
        # Each map output has a random token, since a mapper need not write the same twice.
        self._tokens: dict[str, str] = {}
        self._shuffled = ""
        self.reused: Counter[Phase] = Counter()

    def drop_other_inputs(self, plan: Sequence[Split | Stream]) -> None:
        wanted = set(map(_family, plan))
        self.state.drop(lambda name: name.startswith("map-") and name.split(".")[0] not in wanted)

    def expect(self, work: Work) -> None:
        """Name the task's entry so that other inputs' coming and going does not change it."""
        name = str(work.task)
        if not isinstance(work.source, list):
            family = _family(work.source)
            name = f"{family}.{self._tasks_by_file[family]}"
            self._tasks_by_file[family] += 1
            self._tokens[name] = os.urandom(16).hex()
        self._names[work.task] = name

    def cuts(self, choose: Callable[[], list[bytes]]) -> list[bytes]:
        """Return the cuts that kept reduce tasks were made for, since samples do not repeat."""
        state = self.state
        self._shuffled = digest(sorted(self._tokens.values()))
        key = digest(self._shuffled, self._fingerprints["reduce"].digest)
        if (kept := state.facts(CUTS, key)) is not None:
            return list(map(bytes.fromhex, kept))
        cuts = choose()
        with state.errors():
            state.drop(lambda name: name not in self._tokens)
            state.publish(state.draft(CUTS), CUTS, key, [cut.hex() for cut in cuts])
        return cuts

    def recall(self, attempt: Attempt) -> bool:
        """Leave an attempt as if it had been performed, if its task's entry is sound."""
        with self.state.errors():
            key = self._keys[attempt.task] = self._key(attempt.work, attempt.stop)
        name, output = self._names[attempt.task], self._tasks.output
        entry, block_bytes = self.state.folder(name), self._tasks.store.block_bytes
        if (facts := self.state.facts(name, key)) is None:
            return False
        try:
            if contents.output_sums(entry, attempt.stop) != facts["sums"]:
                return False
            attempt.runs = [
                contents.load_run(run, entry / str(number), block_bytes, attempt.stop)
                for number, run in enumerate(facts["runs"])
            ]
        except (OSError, MachineError):
            return False
        attempt.bytes_in, attempt.bytes_out = facts["bytes"]
        attempt.own_counters.update({(group, what): n for group, what, n in facts["counters"]})
        with self.state.errors():
            output.begin(attempt)
            if PART in facts["sums"]:
                output.write(attempt, read_blocks(entry / PART, attempt.stop))
            if side_folder := output.side_folder(attempt.name):
                contents.copy_side_files(entry / SIDE, side_folder)
            output.finish(attempt)
        if attempt.task.phase == "map":
            self._tokens[name] = facts["token"]
        return True

    def copy_part(self, attempt: Attempt, blocks: Blocks) -> Blocks:
        """Pass a part on, and write it to the attempt's draft."""
        with self.state.errors():
            file = open(self.state.draft(attempt.name) / PART, "wb", buffering=0)  # noqa: SIM115
        with file:
            for block in blocks:
                with self.state.errors():
                    written = 0
                    while written < len(block):
                        written += file.write(block[written:])
                yield block

    def keep(self, attempt: Attempt) -> None:
        """Publish a successful attempt, unless it skipped records or its files have changed."""
        work, name, key = attempt.work, self._names[attempt.task], self._keys[attempt.task]
        if attempt.selection or not self._fingerprints[work.task.phase].still_holds():
            return
        if (
            isinstance(work.source, Split)
            and not work.source.spool
            and self._key(work, attempt.stop) != key
        ):
            return
        with self.state.errors():
            draft, block_bytes = self.state.draft(attempt.name), self._tasks.store.block_bytes
            if side_folder := self._tasks.output.side_folder(attempt.name):
                contents.copy_side_files(side_folder, draft / SIDE)
            facts = {
                "runs": [
                    contents.save_run(run, draft / str(number), block_bytes)
                    for number, run in enumerate(attempt.runs)
                ],
                "sums": contents.output_sums(draft, attempt.stop),
                "bytes": [attempt.bytes_in, attempt.bytes_out],
                "counters": [[*names, value] for names, value in attempt.counters.items()],
                "token": self._tokens.get(name),
            }
            self.state.publish(draft, name, key, facts)

    def _key(self, work: Work, stop: threading.Event) -> str:
        fingerprint, source = self._fingerprints[work.task.phase], work.source
        reads: object
        if isinstance(source, list):
            reads = self._shuffled, work.keys, work.header
        else:
            reads = source.options.for_resume(), [_version(piece, stop) for piece in source.pieces]
        number = work.task.number if fingerprint.words & NUMBER_VARIABLES else None
        told = sorted(item for item in self._job_variables.items() if item[0] in fingerprint.words)
        return digest(fingerprint.digest, reads, number, told)


def _version(piece: Piece, stop: threading.Event) -> object:
    file, spool = piece.file, piece.spool
    content = contents.file_sum(spool.path, stop) if spool else input_version(file.stored)
    return file.path, file.member and file.member.offset, content, piece[1:4]


def _family(source: Split | Stream) -> str:
    return f"map-{digest(source.files[0].path)}"
