"""What passes between the engine and a worker process that serves many tasks.

Its stdin and stdout carry frames: a byte for the kind, seven for the length (big-endian), and then
the content. A task comes as REQUEST, any number of DATA, and END. The worker answers with DATA,
and with END once it has read ours and has written all of the task's stderr. To fail, it exits as
any program does, perhaps after LAST_WORDS. It also exits when its stdin ends.
"""

HEAD_BYTES = 8
REQUEST, DATA, END = b"R", b"D", b"E"
LAST_WORDS = b"L"  # Text that is shown with the failure, and nowhere else.
MESSAGE = b"M"  # For whoever made the request.


def head(kind: bytes, size: int) -> bytes:
    return kind + size.to_bytes(HEAD_BYTES - 1)
