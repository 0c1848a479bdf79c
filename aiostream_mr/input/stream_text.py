"""Opens an input from its start, as the records of one file or of each member in turn."""

from collections.abc import Generator, Iterable

from aiostream_mr.blocks import Feed
from aiostream_mr.formats.codecs.registry import CODECS
from aiostream_mr.input.decoding import Whole, decoded, text_of, unpacked
from aiostream_mr.input.formats.dumps import is_dump_metadata
from aiostream_mr.input.formats.registry import input_format, options_for
from aiostream_mr.input.headers import Header, Headers
from aiostream_mr.input.pieces import Piece, Split, Stream
from aiostream_mr.input.planning import Planning
from aiostream_mr.input.records import Records, TextRecords
from aiostream_mr.storage.files import InputFile


def opened_files(
    stream: Stream, raw: Feed, planning: Planning
) -> Generator[tuple[Records, Split], None, None]:
    """Yield each file's records, and the split that their start belongs to."""
    whole = Whole(stream.file, planning.workers)
    if stream.options.input_format == "raw":
        raw = decoded(
            raw, stream.file.name, CODECS.get(stream.options.codec or ""), planning.stop, whole
        )
        yield TextRecords(raw), Split((Piece(stream.file),), stream.options)
        return
    archive, feed = unpacked(raw, stream.file.name, planning.stop, whole)
    files: Iterable[tuple[InputFile, Feed]] = [(stream.file, feed)]
    if archive:
        from aiostream_mr.input.archives import Unpacker

        unpacker = Unpacker(planning.new_path, planning.notice, planning.stop)
        files = unpacker.members(stream.file, archive, feed)
    headers = stream.headers or Headers()
    for file, feed in files:
        if stream.options.input_format == "bson" and is_dump_metadata(file):
            continue
        options = options_for(file, stream.options)
        if not options.is_text:
            reader, piece = input_format(options.input_format), Piece(file)
            yield reader.open(feed, piece, options, planning.stop), Split((piece,), options)
            continue
        records = TextRecords(text_of(feed, file.name, options), file.name, options)
        header = stream.header or Header()
        if stream.header is None and (options.header or options.sorts_csv):
            header = headers.add(file, records.sample(), options)
        records.header = header.text
        records.reader.skip(header.skipped_bytes)
        yield records, Split((Piece(file, header=header._replace(skipped_bytes=0)),), options)
