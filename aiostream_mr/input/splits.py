"""Decides what each map task reads."""

import sys
from collections import deque
from collections.abc import Sequence
from contextlib import closing

from aiostream_mr.errors import InputError
from aiostream_mr.formats.codecs.registry import codec_for
from aiostream_mr.formats.line_ends import CR
from aiostream_mr.input.contents import decoded_bytes, examined, is_archive, is_plain
from aiostream_mr.input.decoding import SAMPLE_BYTES, states_lengths
from aiostream_mr.input.formats.dumps import is_named_bson, without_metadata
from aiostream_mr.input.formats.registry import input_format, options_for
from aiostream_mr.input.headers import Header, Headers, later_header
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.pieces import Aim, Piece, Split, Stream
from aiostream_mr.input.planning import LEAST_THREADS, BadFiles, Planning, in_threads
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.sizes import (
    COSTLY_BYTES,
    MIN_SPLIT_BYTES,
    TOLERATED_OVERRUN,
    Sizing,
    WorkerLoads,
    aim_at,
    auto_cuts,
    one_for_each_worker,
    packed,
    steady_size,
)
from aiostream_mr.input.text import sample_of
from aiostream_mr.storage.files import InputFile

SAMPLED_AT_ONCE = 64  # Files.


def readable_files(
    files: Sequence[InputFile],
    options: ReadOptions,
    sizing: Sizing,
    allowed_bad: int,
    planning: Planning,
) -> list[InputFile]:
    """Return the files that hold records, with zips opened and any bad ones left out."""
    if options.input_format == "raw":
        return list(files)
    bad_files = BadFiles(allowed_bad, planning)
    files = examined(files, sizing.fixed_bytes or MIN_SPLIT_BYTES, bad_files, planning)
    is_dump = options.input_format == "auto" and any(map(is_named_bson, files))
    if is_dump or options.input_format == "bson":
        files = without_metadata(files)
        if options.bson_style == "output" and (options.has_mapper or options.has_reducer):
            planning.notice(
                '64-bit integers are read as {"$numberLong":"7"}, so that the output keeps their '
                "type; --input-format bson:relaxed gives plain numbers, and bson:typed this form"
            )

    def read(file: InputFile) -> None:
        if is_plain(file) and options.is_text and options.has_lines and not options.encoding:
            sample_of(file, options, planning.stop)  # Nothing past its start can be wrong.
            return
        from aiostream_mr.input.stream_text import opened_files

        stream = Stream(file, options._replace(header=False), header=Header())
        silent = planning._replace(notice=lambda text: None)
        with closing(read_raw(Piece(file), planning.stop)) as raw:
            for records, _ in opened_files(stream, raw, silent):
                deque(records.rest(), maxlen=0)

    return bad_files.sound(files, read)


class Planner:
    """Turns files into the map phase's work, in input order."""

    def __init__(self, sizing: Sizing, headers: Headers, planning: Planning) -> None:
        self._sizing, self._headers, self._planning = sizing, headers, planning
        self._explained: set[str] = set()

    def plan(self, inputs: Sequence[tuple[InputFile, ReadOptions]]) -> list[Split | Stream]:
        sizing, workers = self._sizing, self._planning.workers
        sizes = [decoded_bytes(file) for file, _ in inputs]
        self._total = sum(sizes)
        self._loads = WorkerLoads(self._total, workers)
        cuts = auto_cuts(self._total, workers, sizing.is_one_wave)
        position, plan = 0, list[Split | Stream]()
        for first in range(0, len(inputs), SAMPLED_AT_ONCE):
            some = inputs[first : first + SAMPLED_AT_ONCE]
            samples = self._samples_for_headers(some)
            for file, options in some:
                size = sizing.fixed_bytes or (steady_size(file) if sizing.is_steady else None)
                aim = aim_at(size, cuts, position, decoded_bytes(file))
                settled = options_for(file, options)
                plan += self._plan_file(file, settled, size, aim, samples.get(file))
                position += decoded_bytes(file)
        if sizing.is_one_wave:
            return one_for_each_worker(plan, workers)
        return packed(plan, sizing, sizes, workers) if sizing.packs else plan

    def _samples_for_headers(
        self, inputs: Sequence[tuple[InputFile, ReadOptions]]
    ) -> dict[InputFile, bytes]:
        wanted = {
            file: options
            for file, options in inputs
            if (options.header or options.sorts_csv) and file.size is not None
            if not is_archive(file)
        }
        files = list(wanted)
        samples = in_threads(
            lambda file: sample_of(file, wanted[file], self._planning.stop), files, LEAST_THREADS
        )
        return dict(zip(files, samples, strict=True))

    def _plan_file(
        self,
        file: InputFile,
        options: ReadOptions,
        size: int | None,
        aim: Aim,
        sample: bytes | None,
    ) -> Sequence[Split | Stream]:
        sizing, format_name = self._sizing, options.input_format.partition(":")[0]
        is_uncut = sizing.split_bytes is None or format_name == "raw"
        header = None if sample is None else self._headers.add(file, sample, options)
        whole = [Split((Piece(file, header=header or Header()),), options)]
        stream = Stream(file, options, sys.maxsize if is_uncut else size, header, self._headers)
        if format_name == "nline":
            from aiostream_mr.input.formats.text import cut_by_lines

            if file.size is None or file.packing or file.member:
                raise InputError(file.name, "--input-format nline needs a plain, regular file")
            lines = int(options.input_format.partition(":")[2])
            return [Split((piece,), options) for piece in cut_by_lines(file, lines, CR)]
        if not options.is_text and options.positions and not options.has_split_size:
            is_uncut, stream = True, stream._replace(chunk_bytes=sys.maxsize)
        if file.size is None or (is_archive(file) and format_name != "raw"):
            # Even uncut, a pipe goes through a chunk: a retry could not read it again.
            return [stream._replace(packs_members=sizing.packs and file.size is not None)]
        if is_uncut or not self._is_worth_cutting(file, options, aim):
            return whole
        if options.is_text:
            pieces = self._cut_text(file, options, aim, header or Header(), sample)
        else:
            pieces = input_format(options.input_format).try_cut(file, options, aim)
        return [stream] if pieces is None else [Split((piece,), options) for piece in pieces]

    def _is_worth_cutting(self, file: InputFile, options: ReadOptions, aim: Aim) -> bool:
        sizing, weight = self._sizing, decoded_bytes(file)
        is_small = weight <= (sizing.fixed_bytes or MIN_SPLIT_BYTES)
        is_unexamined = file.packing is None and not codec_for(file.path)  # And so it is small.
        if ((is_plain(file) or is_unexamined) and not options.encoding) or not file.size:
            return not is_small and aim(0) < weight
        if sizing.fixed_bytes:
            return not (is_small and sizing.packs)
        return not ((not sizing.is_steady and self._loads.take(weight)) or is_small)

    def _cut_text(
        self, file: InputFile, options: ReadOptions, aim: Aim, header: Header, sample: bytes | None
    ) -> list[Piece] | None:
        """Return None for a file that can be read only from its start."""
        from aiostream_mr.input.cutting.cuts import cut_at_delimiters, cut_text, pieces_from
        from aiostream_mr.input.cutting.layout import layout_of, why_whole

        if sample is None:
            sample = sample_of(file, options, self._planning.stop)
        own_header, body = sample[: header.skipped_bytes], sample[header.skipped_bytes :]
        layout = layout_of(body, file.name, options, header.text or own_header)
        if layout.stays_whole:
            fair_share = self._total / self._planning.workers * TOLERATED_OVERRUN
            is_costly = decoded_bytes(file) > max(COSTLY_BYTES, fair_share)
            if is_costly and layout.stays_whole not in self._explained:
                self._explained.add(layout.stays_whole)
                self._planning.notice(why_whole(file.name, layout, options))
            return [Piece(file, header=header)]
        if options.encoding or states_lengths(sample):
            return None
        if not is_plain(file):
            from aiostream_mr.input.cutting.members import cut_at_members

            # Sizes that were asked for, or that must be steady, need all of it decoded.
            is_free = self._sizing.split_bytes == "auto" and not self._sizing.is_steady
            may_cut = is_free and options.has_lines and len(own_header) < SAMPLE_BYTES
            found = cut_at_members(file, layout, aim, self._planning.stop) if may_cut else None
            return found and _with_headers(found, header, options)
        if options.delimiter and not options.keeps_delimiter:
            starts: list[int] | None = cut_at_delimiters(
                file, options.delimiter, aim, bool(own_header)
            )
        else:
            starts = cut_text(file, layout, own_header.count(b"\n"), aim, self._planning.stop)
        return None if starts is None else _with_headers(pieces_from(file, starts), header, options)


def _with_headers(pieces: list[Piece], header: Header, options: ReadOptions) -> list[Piece]:
    later = later_header(header, options)
    return [piece._replace(header=later if piece.start else header) for piece in pieces]
