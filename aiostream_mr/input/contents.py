"""Looks into the files that were found: how each is packed, and how much it holds."""

import re
from collections.abc import Sequence
from contextlib import closing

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
from aiostream_mr.input.planning import LEAST_THREADS, BadFiles, Planning
from aiostream_mr.input.raw import read_bytes, read_raw
from aiostream_mr.storage.files import InputFile

COMPRESSION_RATIO = 4  # A guess, which affects only balance.


def is_archive(file: InputFile) -> bool:
    return (file.packing or "").rpartition(" ")[2] in (TAR, ZIP)


def is_plain(file: InputFile) -> bool:
    """Tell whether the file can be read from any offset."""
    return file.packing == "" and not file.member


def decoded_bytes(file: InputFile, length: int | None = None) -> int:
    """Estimate how many bytes a mapper will get from a file, or from so many of its bytes."""
    is_packed = codec_for(file.path) if file.packing is None else file.packing not in ("", TAR)
    return (length or file.size or 0) * (COMPRESSION_RATIO if is_packed else 1)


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
