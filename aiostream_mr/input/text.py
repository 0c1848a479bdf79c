"""From a file's bytes to a mapper's input: tidy, LF-ended records."""

import codecs
import threading
from contextlib import closing
from itertools import chain

from aiostream_mr.blocks import MIB, Blocks, Feed, data_of, in_memory
from aiostream_mr.errors import InputError, SettingsError, Stopped
from aiostream_mr.formats.codecs import CODECS, Codec, CodecError, codec_for, plain_name
from aiostream_mr.formats.lines import coalesced
from aiostream_mr.input.pieces import Piece, Split, TextOptions
from aiostream_mr.input.raw import read_raw
from aiostream_mr.input.records import (
    RecordReader,
    cr_to_lf_if_no_lf,
    part_of,
    tidy_lines,
    whole_delimiters,
)
from aiostream_mr.storage.files import InputFile

HEAD_BYTES = 10  # The longest signature.
MAX_HEADER_BYTES = 16 * MIB  # A header is held in memory, and other records are not.
_WIDE_BOMS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),  # First, as one starts like UTF-16's.
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def read_split(split: Split, options: TextOptions, stop: threading.Event) -> Feed:
    if len(split.pieces) == 1:
        return _read_piece(split.pieces[0], options, stop)
    return coalesced(block for piece in split.pieces for block in _read_piece(piece, options, stop))


def _read_piece(piece: Piece, options: TextOptions, stop: threading.Event) -> Feed:
    with closing(read_raw(piece, stop)) as raw:
        if piece.start:
            records = _records(raw, options)
        else:
            records = open_records(raw, piece.file.name, codec_for(piece.file.path), options, stop)
            if options.header and not options.keep_header:
                read_header(records, piece.file.name, options)
        if piece.header:
            yield memoryview(piece.header)
        yield from records.rest()


def open_records(
    raw: Feed, name: str, codec: Codec | None, options: TextOptions, stop: threading.Event
) -> RecordReader:
    """Decode and tidy an input from its first byte. Nothing is read until records are asked for."""
    feed = decompressed(raw, name, codec, stop)
    if not options.delimiter:
        feed = _checked(feed, name, options)
    if options.encoding:
        feed = _transcoded(in_memory(feed), name, options.encoding)
    if not options.delimiter:
        feed = cr_to_lf_if_no_lf(_without_bom(feed))
    return _records(until_stopped(feed, stop), options)


def read_header(records: RecordReader, name: str, options: TextOptions) -> bytes:
    """Consume the first record, and return it if the job keeps it."""
    header = bytearray()
    for block in in_memory(records.take(1)):
        if options.keep_header:
            header += block
        if len(header) > MAX_HEADER_BYTES:
            raise InputError(name, f"its header is longer than {MAX_HEADER_BYTES // MIB} MiB")
    return bytes(header)


def check_is_text(head: bytes, name: str, options: TextOptions) -> None:
    """Refuse an input whose first bytes show that its lines would be garbage."""
    for codec in CODECS:
        if head.startswith(codec.signatures):
            remedy = f"give it a name ending in {codec.suffix}, or pipe it through {codec.name} -dc"
            raise InputError(name, f"holds {codec.name} data; {remedy}")
    for encoding, marks in _WIDE_BOMS.items():
        if head.startswith(marks) and not options.encoding:
            raise InputError(name, f"is {encoding.upper()} text; add --encoding {encoding}")


def is_named_bson(file: InputFile) -> bool:
    return plain_name(file.path).endswith(".bson")


def new_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # Refuses codecs that are not for text, such as hex.
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise SettingsError(f"unknown text encoding {encoding!r}") from None


def until_stopped(feed: Feed, stop: threading.Event) -> Feed:
    for block in feed:
        if stop.is_set():
            raise Stopped
        yield block


def _records(feed: Feed, options: TextOptions) -> RecordReader:
    if options.delimiter:
        return RecordReader(whole_delimiters(in_memory(feed), options.delimiter), options.delimiter)
    return RecordReader(tidy_lines(feed), None)


def decompressed(raw: Feed, name: str, codec: Codec | None, stop: threading.Event) -> Feed:
    return _decoded(raw, name, codec, stop) if codec else raw


def offset_note(file: InputFile) -> str:
    """Return what to add to a problem that was found in a file's decompressed bytes."""
    return " (the offset is in the decompressed data)" if codec_for(file.path) else ""


def _decoded(raw: Feed, name: str, codec: Codec, stop: threading.Event) -> Feed:
    try:
        yield from until_stopped(codec.decode(in_memory(raw)), stop)
    except CodecError as error:
        raise InputError(name, error.problem, error.offset) from None


def _transcoded(blocks: Blocks, name: str, encoding: str) -> Blocks:
    decoder, seen = new_decoder(encoding), 0
    try:
        for data in chain(map(bytes, blocks), [b""]):
            seen += len(data)
            if text := decoder.decode(data, final=not data):
                yield memoryview(text.encode())
    except UnicodeDecodeError as error:
        offset = seen - len(error.object) + error.start
        raise InputError(name, f"is not valid {encoding}: {error.reason}", offset) from None
    except UnicodeError as error:
        raise InputError(name, f"is not valid {encoding}: {error}") from None


def peek(feed: Feed) -> tuple[bytes, Feed]:
    """Return the first bytes, and the whole feed with those in its first block."""
    gathered = b""
    for block in feed:
        if gathered:
            block = memoryview(gathered + data_of(block))
        gathered = bytes(data_of(block)[:HEAD_BYTES])
        # No signature has an LF, so a short first line need not wait for a slow producer.
        if len(gathered) == HEAD_BYTES or b"\n" in gathered:
            return gathered, chain([block], feed)
    return gathered, part_of(memoryview(gathered), 0)


def _checked(feed: Feed, name: str, options: TextOptions) -> Feed:
    head, feed = peek(feed)
    check_is_text(head, name, options)
    yield from feed


def _without_bom(feed: Feed) -> Feed:
    head, feed = peek(feed)
    if head.startswith(codecs.BOM_UTF8):
        yield from part_of(next(feed), len(codecs.BOM_UTF8))
    yield from feed
