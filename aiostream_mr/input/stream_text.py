"""Opens an input from its start, as the records of one file or of each member in turn."""

import threading
from collections.abc import Callable, Generator, Iterable
from typing import NamedTuple

from aiostream_mr.blocks import Feed
from aiostream_mr.input.decoding import text_of, unpacked
from aiostream_mr.input.formats.registry import input_format, options_for
from aiostream_mr.input.headers import Header, Headers
from aiostream_mr.input.options import ReadOptions, is_dump_metadata
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.input.records import Records, TextRecords
from aiostream_mr.storage.files import InputFile


class Unpacking(NamedTuple):
    new_path: Callable[[], str]
    notice: Callable[[str], None]
    stop: threading.Event


def opened_files(
    stream: Stream, raw: Feed, unpacking: Unpacking
) -> Generator[tuple[Records, Split], None, None]:
    """Yield each file's records, and the split that their start belongs to."""
    if stream.options.input_format == "raw":
        yield TextRecords(raw), Split((Piece(stream.file),), stream.options)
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
        options, piece = options_for(file, stream.options), Piece(file)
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
        return input_format(options.input_format).open(feed, piece, options, stop), Header()
    records = TextRecords(text_of(feed, name, options), name, options)
    if header is None and (options.header or options.sorts_csv):
        header = headers.add(piece.file, records.sample(), options)
    header = header or Header()
    records.header = header.text
    records.reader.skip(header.skipped_bytes)
    return records, header._replace(skipped_bytes=0)
