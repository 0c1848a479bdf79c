"""What passes between the engine and a worker process that serves many tasks.

Its stdin and stdout carry frames: a byte for the kind, seven for the length (big-endian), and then
the content. A task comes as REQUEST, any number of DATA, and END. The worker answers with DATA,
and with END once it has read ours and has written all of the task's stderr. To fail, it exits as
any program does, perhaps after LAST_WORDS. It also exits when its stdin ends.
"""

from aiostream_mr.errors import RecordError, shown

TYPE_CHECKING = False  # A worker starts sooner without `typing`.
if TYPE_CHECKING:
    from collections.abc import Iterator

HEAD_BYTES = 8
REQUEST, DATA, END = b"R", b"D", b"E"
LAST_WORDS = b"L"  # Text that is shown with the failure, and nowhere else.
MESSAGE = b"M"  # For whoever made the request.


def head(kind: bytes, size: int) -> bytes:
    return kind + size.to_bytes(HEAD_BYTES - 1)


def pieces(blocks: "Iterator[memoryview]") -> "Iterator[tuple[bytes, memoryview, bool]]":
    """Yield a worker's frames as they come: the kind, some content, and whether that is the last.

    An empty block is passed on with no kind.
    """
    start, left = b"", 0
    for block in blocks:
        if not block:
            yield b"", block, False
        while block:
            if missing := HEAD_BYTES - len(start):
                start, block = start + block[:missing], block[missing:]
                if len(start) < HEAD_BYTES:
                    break
                if start[:1] not in (DATA, END, MESSAGE, LAST_WORDS) or start[1]:
                    raise RecordError(f"a worker wrote {shown(start + block[:60])} to its stdout")
                left = int.from_bytes(start[1:])
            piece, block = block[:left], block[left:]
            left -= len(piece)
            yield start[:1], piece, not left
            start = start if left else b""
