"""Cuts a stream of BSON between its documents."""

import sys

from aiostream_mr.blocks import Blocks, Feed
from aiostream_mr.errors import InputError
from aiostream_mr.formats.bson.documents_kernel import (
    EMPTY_DOCUMENT_BYTES,
    MAX_DOCUMENT_BYTES,
    documents_end,
)
from aiostream_mr.formats.window import Window

_OTHER_FORMATS = {
    b"\x6d\xe2\x99\x81": "it is a mongodump --archive; dump to a folder instead",
    b"\x1f\x8b\x08": "it holds gzip data; name it .bson.gz",
}


class Documents:
    """Hands out runs of whole documents, as a RecordReader does lines."""

    def __init__(self, feed: Feed, name: str, offset: int = 0, note: str = "") -> None:
        self._window, self._name, self._note = Window(feed, offset), name, note

    @property
    def offset(self) -> int:
        return self._window.offset

    def at_end(self) -> bool:
        return not self._window.fill(1)

    def take(self, least: int) -> Blocks:
        """Yield up to the first document end that is at least this many bytes ahead."""
        while least > 0 and not self.at_end():
            if end := documents_end(self._window.view, least):
                least -= end
                yield self._window.take(end)
            else:
                self._gather_document()

    def rest(self) -> Blocks:
        return self.take(sys.maxsize)

    def _gather_document(self) -> None:
        window = self._window
        if not window.fill(4):
            raise self._damaged("the data ends inside a document's length")
        length = int.from_bytes(window.view[:4], "little", signed=True)
        if not EMPTY_DOCUMENT_BYTES <= length <= MAX_DOCUMENT_BYTES:
            raise self._damaged(f"a document claims a length of {length} bytes")
        if not window.fill(length):
            raise self._damaged(f"the data ends inside a document of {length} bytes")
        if window.view[length - 1]:
            raise self._damaged("a document does not end where its length says")

    def _damaged(self, problem: str) -> InputError:
        head = b"" if self.offset else bytes(self._window.view[:4])
        problem = next((v for mark, v in _OTHER_FORMATS.items() if head.startswith(mark)), problem)
        return not_bson(self._name, problem + self._note, self.offset)


def not_bson(name: str, problem: str, offset: int) -> InputError:
    return InputError(name, f"is not valid BSON: {problem}", offset)
