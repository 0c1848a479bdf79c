"""From a file's stored bytes to tidy, LF-ended text. Nothing is read until it is asked for."""

import codecs
import re
import threading
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import NamedTuple

from aiostream_mr import machine
from aiostream_mr.blocks import KIB, Blocks, Feed, data_of, in_memory, part_of
from aiostream_mr.errors import InputError, Stopped
from aiostream_mr.formats.codecs.registry import CODECS, Codec, CodecError, codec_for
from aiostream_mr.formats.codecs.signatures import (
    HEAD_BYTES,
    TAR,
    is_empty_tar,
    packing_of,
    refusal_as_text,
    wide_encoding,
)
from aiostream_mr.formats.line_ends import (
    LF,
    cr_to_lf_if_no_lf,
    delimiters_as_lf,
    tidy_lines,
    with_final_lf,
)
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.storage.files import InputFile

SAMPLE_BYTES = 64 * KIB  # How much text a layout is judged from, at least.
MOST_DECODERS = 16  # More would only wait for the one thread that cuts their output.
MOST_LAYERS = 4  # Of compression, one inside another.
# Web archives, Redis's protocol, and messages with HTTP's headers.
_STATES_LENGTHS = rb"(?im)\A(WARC/\d|filedesc://|\*\d+\r\n\$\d+\r\n)|^Content-Length: *\d+\r$"


def peek(feed: Feed) -> tuple[bytes, Feed]:
    """Return the first bytes, and the whole feed with those in its first block."""
    head = b""
    for block in feed:
        if head:
            block = memoryview(head + data_of(block))
        head = bytes(data_of(block)[:HEAD_BYTES])
        # A first line of plain text need not wait for a slow producer.
        line, is_ended, _ = head.partition(b"\n")
        may_be_zlib = line[:1] == b"x" and int.from_bytes(head[:2]) % 31 == 0
        is_plain = is_ended and 0 not in line and not (line.startswith(b"BZh") or may_be_zlib)
        if len(head) == HEAD_BYTES or is_plain:
            return head, chain([block], feed)
    return head, part_of(memoryview(head), 0)


def without_bom(head: bytes, feed: Feed) -> Feed:
    """Takes what `peek` has returned."""
    if not head.startswith(codecs.BOM_UTF8):
        return feed
    return chain(part_of(next(feed), len(codecs.BOM_UTF8)), feed)


class Whole(NamedTuple):
    """The file of which a feed has all the bytes, and how many threads may decode it."""

    file: InputFile
    threads: int = 1


def _decoder(codec: Codec, whole: Whole | None) -> Callable[[Blocks], Blocks]:
    if not whole or codec.name != "bzip2" or (whole.file.size or 0) < SAMPLE_BYTES:
        return codec.decode
    if whole.file.remote or whole.file.member:
        return codec.decode
    from aiostream_mr.formats.codecs.bzip2_file import decode_bzip2_file

    threads = min(whole.threads, machine.usable_cores(), MOST_DECODERS)
    return partial(decode_bzip2_file, whole.file.path, threads)


def decoded(
    raw: Feed, name: str, codec: Codec | None, stop: threading.Event, whole: Whole | None = None
) -> Feed:
    if codec is None:
        yield from raw
        return
    try:
        for block in _decoder(codec, whole)(in_memory(raw)):
            if stop.is_set():
                raise Stopped
            yield block
    except CodecError as error:
        raise InputError(name, error.problem, error.offset) from None


def unpacked(
    raw: Feed, name: str, stop: threading.Event, whole: Whole | None = None
) -> tuple[str, Feed]:
    """Take off the compression that the bytes show. Also return the kind of archive inside."""
    for layer in range(MOST_LAYERS + 1):
        head, raw = peek(raw)
        packing = packing_of(head, "" if layer else name)
        if packing not in CODECS:
            return TAR if is_empty_tar(head, name) else packing, raw
        raw = decoded(raw, name, CODECS[packing], stop, None if layer else whole)
    raise InputError(name, f"is compressed more than {MOST_LAYERS} times over")


def decompressed(raw: Feed, name: str, stop: threading.Event, whole: Whole | None = None) -> Feed:
    archive, feed = unpacked(raw, name, stop, whole)
    if archive:
        raise InputError(name, f"holds a {archive} archive; put .{archive} in its name")
    yield from feed


def decoded_by_name(raw: Feed, file: InputFile, stop: threading.Event) -> Feed:
    """Hadoop goes by the suffix alone. A pipe has none, so there the bytes decide."""
    if file.size is None and not codec_for(file.path):
        return decompressed(raw, file.name, stop)
    return decoded(raw, file.name, codec_for(file.path), stop, Whole(file))


def offset_note(file: InputFile) -> str:
    """Return what to add to a problem that was found in a file's decompressed bytes."""
    is_packed = codec_for(file.path) if file.packing is None else file.packing
    return " (the offset is in the decompressed data)" if is_packed else ""


def states_lengths(head: bytes) -> bool:
    """Tell whether records give their sizes in bytes, so that no byte may change."""
    head = head[:HEAD_BYTES]
    is_possible = b"\r" in head or head.startswith((b"WARC/", b"filedesc:"))
    return is_possible and bool(re.search(_STATES_LENGTHS, head))


def has_cr_line_ends(head: bytes) -> bool:
    first_cr = head.find(b"\r", 0, len(head) - 1)
    return first_cr >= 0 and b"\n" not in head[: first_cr + 2]


def as_utf8(feed: Feed, name: str, encoding: str | None) -> Feed:
    """Convert from an encoding. With none, refuse what plainly is not such text."""
    if encoding:
        yield from _transcoded(in_memory(feed), name, encoding)
        return
    head, feed = peek(feed)
    check_is_text(head, name)
    yield from feed


def check_is_text(head: bytes, name: str) -> None:
    if encoding := wide_encoding(head):
        raise InputError(name, f"is {encoding[:6].upper()} text; add --encoding {encoding}")
    if problem := refusal_as_text(head):
        raise InputError(name, problem)


def text_of(feed: Feed, name: str, options: ReadOptions) -> Feed:
    """Tidy a file's decompressed bytes, from the first one."""
    if options.encoding or not options.delimiter:
        feed = as_utf8(feed, name, options.encoding)
    if options.encoding and options.delimiter:
        feed = without_bom(*peek(feed))
    if not options.delimiter:
        head, feed = peek(feed)
        if states_lengths(head):
            yield from feed
            return
        feed = without_bom(head, feed)
        # Excel for old Macs ends rows with CR, and keeps LF for the lines of a cell.
        if options.reads_csv(name) and has_cr_line_ends(head):
            yield from tidy_lines(feed, LF)
            return
        feed = cr_to_lf_if_no_lf(feed)
    yield from lf_ended(feed, name, options)


def lf_ended(feed: Feed, name: str, options: ReadOptions) -> Feed:
    """Tidy from the start of any record."""
    if not options.delimiter:
        return tidy_lines(feed)
    if options.keeps_delimiter:
        return with_final_lf(feed)
    return with_final_lf(delimiters_as_lf(in_memory(feed), options.delimiter, name))


def _transcoded(blocks: Blocks, name: str, encoding: str) -> Blocks:
    decoder, seen = codecs.getincrementaldecoder(encoding)(), 0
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
