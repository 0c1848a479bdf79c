"""Looks into the files that were found: how each is packed, and whether it can be read."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.registry import CODECS, codec_for
from aiostream_mr.formats.codecs.signatures import (
    HEAD_BYTES,
    TAR,
    ZIP,
    has_archive_name,
    packing_of,
)
from aiostream_mr.input.decoding import unpacked
from aiostream_mr.input.pieces import Piece
from aiostream_mr.input.raw import read_bytes, read_raw
from aiostream_mr.storage.files import InputFile

T = TypeVar("T")

COMPRESSION_RATIO = 4  # A guess, which affects only balance.
SKIPPED_FILES = "aiomr", "skipped files"
LEAST_THREADS = 8  # Looking at a file is mostly waiting.


class Planning(NamedTuple):
    """What planning splits and cutting chunks may use of the running job."""

    workers: int
    stop: threading.Event
    notice: Callable[[str], None]
    counters: Counter[tuple[str, str]]
    new_path: Callable[[], str]


def is_archive(file: InputFile) -> bool:
    return (file.packing or "").rpartition(" ")[2] in (TAR, ZIP)


def is_plain(file: InputFile) -> bool:
    """Tell whether the file can be read from any offset."""
    return file.packing == "" and not file.member


def decoded_bytes(file: InputFile, length: int | None = None) -> int:
    """Estimate how many bytes a mapper will get from a file, or from so many of its bytes."""
    is_packed = codec_for(file.path) if file.packing is None else file.packing not in ("", TAR)
    return (length or file.size or 0) * (COMPRESSION_RATIO if is_packed else 1)


def in_threads(work: Callable[[InputFile], T], files: Sequence[InputFile], count: int) -> list[T]:
    if len(files) < 2:
        return list(map(work, files))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, files))


class BadFiles:
    """Leaves out files that cannot be read, as many as --skip-bad-files allows."""

    def __init__(self, allowed: int, planning: Planning) -> None:
        self.allowed, self._planning = allowed, planning

    def sift(
        self, files: Sequence[InputFile], look: Callable[[InputFile], T], threads: int
    ) -> dict[InputFile, T]:
        """Look at the files at once. Return what was seen in those that are sound."""

        def outcome(file: InputFile) -> T | InputError:
            try:
                return look(file)
            except InputError as error:
                if not self.allowed:
                    raise
                return error

        seen, counters = {}, self._planning.counters
        for file, found in zip(files, in_threads(outcome, files, threads), strict=True):
            if not isinstance(found, InputError):
                seen[file] = found
                continue
            if counters[SKIPPED_FILES] == self.allowed:
                more = f"That is one more bad file than --skip-bad-files {self.allowed} allows"
                raise InputError(found.path, f"{found.problem}. {more}", found.offset)
            counters[SKIPPED_FILES] += 1
            self._planning.notice(f"skipped the bad file {file.name}: {found}")
        return seen

    def sound(
        self, files: Sequence[InputFile], read: Callable[[InputFile], None]
    ) -> list[InputFile]:
        """Read each file through before any is mapped, so that none counts in part."""
        if not self.allowed:
            return list(files)
        sized = [file for file in dict.fromkeys(files) if file.size is not None]
        seen = self.sift(sized, read, self._planning.workers)
        return [file for file in files if file.size is None or file in seen]


def examined(
    files: Sequence[InputFile], small_bytes: int, bad_files: BadFiles, planning: Planning
) -> list[InputFile]:
    """Put the members of zips in their place, and settle the packing of files that need it.

    A file that is small and has an ordinary name is left for its task to look at.
    """

    def needs_look(file: InputFile) -> bool:
        if not file.size:
            return False
        if file.packing is None:
            return decoded_bytes(file) > small_bytes or has_archive_name(file.path)
        if file.packing not in CODECS:
            return file.packing == ZIP and not file.member
        is_named = re.search(r"\.[A-Za-z]\w*(\.\d+)?\.[a-z]\w*$", file.path)  # As in a.log.1.gz.
        return not is_named or has_archive_name(file.path) or decoded_bytes(file) > small_bytes

    def look(file: InputFile) -> list[InputFile]:
        if file.packing is None:
            file = file._replace(packing=packing_of(read_bytes(file, 0, HEAD_BYTES), file.name))
        if file.packing in CODECS:
            with closing(read_raw(Piece(file), planning.stop)) as raw:
                archive, _ = unpacked(raw, file.name, planning.stop)
            return [file._replace(packing=f"{file.packing} {archive}".strip())]
        if file.packing != ZIP or file.member:
            return [file]
        from aiostream_mr.input.archives import zip_members

        return [each for member in zip_members(file, planning.notice) for each in look_in(member)]

    def look_in(member: InputFile) -> list[InputFile]:
        try:
            return look(member) if needs_look(member) else [member]
        except InputError:
            if not bad_files.allowed:
                raise
            return [member]  # Reading it through will leave it out, and not the whole zip.

    unsure = dict.fromkeys(filter(needs_look, files))
    seen = bad_files.sift(list(unsure), look, max(planning.workers, LEAST_THREADS))
    return [each for file in files for each in (seen.get(file, []) if file in unsure else [file])]
