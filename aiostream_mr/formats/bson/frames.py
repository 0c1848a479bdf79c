"""How the BSON writer sends its documents and its verdict, since a job may accept any status."""

import struct

from aiostream_mr.blocks import Blocks
from aiostream_mr.errors import MachineError, RecordError

DATA, ERROR, END = range(3)
_HEAD = struct.Struct("<BI")  # The kind, and how many bytes follow.


def framed(kind: int, content: bytes) -> bytes:
    return _HEAD.pack(kind, len(content)) + content


def unframed(output: Blocks) -> Blocks:
    """Yield whole documents, and raise the error that the writer reports."""
    pending, has_ended = bytearray(), False
    for block in output:
        if not block:
            yield block
        pending += block
        while len(pending) >= _HEAD.size:
            kind, size = _HEAD.unpack_from(pending)
            if len(pending) < (end := _HEAD.size + size):
                break
            content, has_ended = pending[_HEAD.size : end], kind == END
            del pending[:end]
            if kind == ERROR:
                raise RecordError(content.decode())
            if content:
                yield memoryview(content)
    if not has_ended:
        raise MachineError("the process that writes BSON ended before it had finished")
