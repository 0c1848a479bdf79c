"""The `fs` commands that print what files hold."""

import os
from collections.abc import Callable, Iterable, Iterator

from aiostream_mr.blocks import BLOCK_BYTES, KIB
from aiostream_mr.hadoop.shim.call import Call
from aiostream_mr.hadoop.shim.namespace import Item, PathError

Chunks = Iterable[bytes | memoryview]


def contents(source: Item | None) -> Iterator[bytes]:
    """None stands for stdin."""
    with open(source.target() if source else 0, "rb", buffering=0, closefd=bool(source)) as file:
        while chunk := file.read(BLOCK_BYTES):
            yield chunk


def cat(call: Call) -> None:
    _print(call, contents)


def text(call: Call) -> None:
    _print(call, _decoded)


def head(call: Call) -> None:
    _print(call, lambda item: _kibibyte(item, 0))


def tail(call: Call) -> None:
    _print(call, lambda item: _kibibyte(item, max(0, item.status().st_size - KIB)))


def _print(call: Call, read: Callable[[Item], Chunks]) -> None:
    def show(item: Item) -> None:
        for chunk in read(item):
            call.console.write(chunk)

    call.each(call.matches(call.words), show)


def _kibibyte(item: Item, start: int) -> Chunks:
    with open(item.target(), "rb") as file:
        file.seek(start)
        return [file.read(KIB)]


def _decoded(item: Item) -> Chunks:
    from aiostream_mr.formats.codecs.registry import CODECS, CodecError, codec_for
    from aiostream_mr.formats.codecs.signatures import packing_of

    [start] = _kibibyte(item, 0)
    if start[:4] == b"SEQ\x06":
        yield from _sequence_lines(item)
    elif start and (codec := CODECS.get(packing_of(bytes(start))) or codec_for(item.name)):
        try:
            yield from codec.decode(memoryview(chunk) for chunk in contents(item))
        except CodecError as error:
            raise PathError(item.shown, error.problem) from None
    else:
        yield from contents(item)


def _sequence_lines(item: Item) -> Chunks:
    import threading

    from aiostream_mr.formats.text_pairs import to_lines
    from aiostream_mr.input.formats.sequence import read_pairs
    from aiostream_mr.input.pieces import Piece
    from aiostream_mr.storage.files import InputFile

    path = item.target()
    piece = Piece(InputFile(path, item.shown, os.path.getsize(path)), 0, None)
    return to_lines(read_pairs(piece, threading.Event()), b"\t", raw_bytes=False, null=b"(null)")
