"""The loopback port on which a binary proves that it is the one we started."""

import base64
import hmac
import os
import socket
import tempfile
from contextlib import ExitStack, suppress

from aiostream_mr.hadoop.pipes.downlink import message

AUTHENTICATION_REQ, AUTHENTICATION_RESP = 10, 57
MOST_CALLERS = 32
PORT_VARIABLES = (
    "mapreduce.pipes.command.port",
    "mapreduce_pipes_command_port",
    "hadoop.pipes.command.port",
)
SECRET_VARIABLES = ("hadoop.pipes.shared.secret.location", "hadoop_pipes_shared_secret_location")


def handshake(secret: bytes, challenge: bytes) -> tuple[bytes, bytes]:
    """Return our request, and the only right answer to it."""

    def signed(text: bytes) -> bytes:
        return base64.b64encode(hmac.digest(secret, text, "sha1"))

    digest = signed(challenge)
    request = message(AUTHENTICATION_REQ, digest, challenge)
    return request, message(AUTHENTICATION_RESP, signed(digest))


class Doorway:
    """Challenges every caller at once, so that a stray one cannot keep the binary out.

    After the right answer, callers are the binary's pings, and are dropped.
    """

    def __init__(self, cleanup: ExitStack) -> None:
        self.connection: socket.socket | None = None
        self.has_challenged = False
        self._cleanup = cleanup
        self._callers: dict[int, tuple[socket.socket, bytearray]] = {}
        self._listener = cleanup.enter_context(socket.socket())
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen(socket.SOMAXCONN)
        self._listener.setblocking(False)
        secret, challenge = os.urandom(20).hex().encode(), b"%d" % int.from_bytes(os.urandom(16))
        self._request, self._answer = handshake(secret, challenge)
        self._until_admitted = cleanup.enter_context(ExitStack())
        self._until_admitted.callback(self._drop_callers)
        descriptor, path = tempfile.mkstemp(prefix="aiomr-pipes-")  # Only its owner can read it.
        self._until_admitted.callback(_remove, path)
        with open(descriptor, "wb") as file:
            file.write(secret)
        self.variables = {
            **dict.fromkeys(PORT_VARIABLES, str(self._listener.getsockname()[1])),
            **dict.fromkeys(SECRET_VARIABLES, path),
        }

    @property
    def descriptors(self) -> list[int]:
        return [self._listener.fileno(), *self._callers]

    def serve(self, ready: list[int]) -> None:
        for descriptor in ready:
            if descriptor in self._callers:
                self._hear(descriptor)
        if self._listener.fileno() in ready:
            with suppress(BlockingIOError, ConnectionError):
                self._greet(self._listener.accept()[0])

    def _greet(self, caller: socket.socket) -> None:
        if self.connection:
            caller.close()
            return
        if len(self._callers) == MOST_CALLERS:
            self._drop(next(iter(self._callers)))
        self._callers[caller.fileno()] = caller, bytearray()
        self.has_challenged = True
        caller.setblocking(False)
        caller.sendall(self._request)

    def _hear(self, descriptor: int) -> None:
        caller, heard = self._callers[descriptor]
        data = b""
        with suppress(ConnectionError):
            data = caller.recv(len(self._answer) - len(heard))
        heard += data
        if hmac.compare_digest(heard, self._answer):
            del self._callers[descriptor]
            self.connection = self._cleanup.enter_context(caller)
            self._until_admitted.close()
            with suppress(OSError):  # macOS refuses once the other end has closed.
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif not data or len(heard) == len(self._answer):
            self._drop(descriptor)

    def _drop(self, descriptor: int) -> None:
        self._callers.pop(descriptor)[0].close()

    def _drop_callers(self) -> None:
        for descriptor in list(self._callers):
            self._drop(descriptor)


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)
