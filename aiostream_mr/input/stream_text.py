"""Opens an input from its start, as the records of one file or of each member in turn."""

import threading
from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple, Protocol

from aiostream_mr.blocks import Feed, data_of
from aiostream_mr.input.cutting.boundaries import Boundaries
from aiostream_mr.input.cutting.layout import (
    SAMPLE_BYTES,
    Layout,
    layout_of,
    needs_sample,
    take_sample,
)
from aiostream_mr.input.decoding import text_of, unpacked
from aiostream_mr.input.headers import Headers
from aiostream_mr.input.options import ReadOptions, is_dump_metadata
from aiostream_mr.input.pieces import Header, Piece, Split, Stream
from aiostream_mr.input.records import RecordReader
from aiostream_mr.storage.files import InputFile


class Records(Protocol):
    """One file's records, in any format."""

    def at_end(self) -> bool: ...

    def take(self, least: int) -> Feed:
        """Yield up to the first place to cut that is at least this many bytes ahead."""

    def rest(self) -> Feed: ...


class TextRecords:
    """The sample is taken as its bytes pass, so that a slow producer's lines are not held up."""

    def __init__(self, text: Feed, judge: Callable[[bytes], Layout], options: ReadOptions) -> None:
        self.reader, self._judge, self._options = RecordReader(text), judge, options
        self.layout: Layout | None = None

    @classmethod
    def of_lines(cls, lines: Feed) -> "TextRecords":
        """Each line is known to be a record."""
        return cls(lines, lambda sample: Layout(), ReadOptions(has_mapper=False))

    def at_end(self) -> bool:
        return self.reader.at_end()

    def take(self, least: int) -> Feed:
        if self.layout is None:
            seen = bytearray()
            for block in self.reader.take_bytes(min(least - 1, SAMPLE_BYTES)):
                seen += data_of(block)
                yield block
            least -= len(seen)
            self.settle(bytes(seen))
        if self.layout and self.layout.stays_whole:
            yield from self.reader.rest()
        else:
            yield from self.reader.take(least, self._boundaries)

    def rest(self) -> Feed:
        return self.reader.rest()

    def settle(self, seen: bytes = b"") -> Layout:
        """Decide the layout from the bytes that have been taken, and those that follow."""
        self.layout = self._judge(self._sample(seen))
        self._boundaries = Boundaries(self.layout)
        self._boundaries.skip(memoryview(seen))
        return self.layout

    def _sample(self, seen: bytes) -> bytes:
        if not needs_sample(self._options):
            return seen
        return take_sample(lambda size: seen + self.reader.peek(size - len(seen)), self._options)


class Unpacking(NamedTuple):
    new_path: Callable[[], str]
    notice: Callable[[str], None]
    stop: threading.Event


def opened_files(
    stream: Stream, raw: Feed, unpacking: Unpacking
) -> Generator[tuple[Records, Split], None, None]:
    """Yield each file's records, and the split that their start belongs to."""
    if stream.options.input_format == "raw":
        yield TextRecords.of_lines(raw), Split((Piece(stream.file),), stream.options)
        return
    archive, feed = unpacked(raw, stream.file.name, unpacking.stop)
    files: Iterable[tuple[InputFile, Feed]] = [(stream.file, feed)]
    if archive:
        from aiostream_mr.input.archives import Unpacker

        files = Unpacker(*unpacking).members(stream.file, archive, feed)
    headers = stream.headers or Headers()
    for file, feed in files:
        if stream.options.input_format == "bson" and is_dump_metadata(file):
            continue
        options, piece = stream.options.for_file(file), Piece(file)
        records, header = _open(feed, piece, options, headers, stream.header, unpacking.stop)
        yield records, Split((piece._replace(header=header),), options)


def _open(
    feed: Feed,
    piece: Piece,
    options: ReadOptions,
    headers: Headers,
    header: Header | None,
    stop: threading.Event,
) -> tuple[Records, Header]:
    """Open a file's decompressed bytes, and pass its header, which is read here if it is None."""
    name = piece.file.name
    if not options.is_text:
        from aiostream_mr.input.formats.lines import line_format

        return line_format(options.input_format).open(feed, piece, options, stop), Header()

    def judge(sample: bytes) -> Layout:
        return layout_of(sample, name, options, header.text if header else b"")

    records = TextRecords(text_of(feed, name, options), judge, options)
    if header is None and (options.header or options.sorts_csv):
        header = headers.add(piece.file, take_sample(records.reader.peek, options), options)
    header = header or Header()
    records.reader.skip(header.skipped_bytes)
    return records, header._replace(skipped_bytes=0)
