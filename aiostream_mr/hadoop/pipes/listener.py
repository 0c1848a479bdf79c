"""The loopback port on which a binary proves that it is the one we started."""

import asyncio
import base64
import hmac
import os
import socket
import tempfile
from contextlib import ExitStack, suppress
from functools import partial

from aiostream_mr.flow.descriptors import Descriptor
from aiostream_mr.flow.pipes import ready
from aiostream_mr.flow.steps import task_group
from aiostream_mr.hadoop.pipes.downlink import message

AUTHENTICATION_REQ, AUTHENTICATION_RESP = 10, 57
MAX_CALLERS = 32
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


class Listener:
    """Challenges every caller at once, so that a stray one cannot keep the binary out.

    After the right answer, callers are the binary's pings, and are dropped.
    """

    def __init__(self, cleanup: ExitStack) -> None:
        self.connection: asyncio.Future[Descriptor] = asyncio.Future()
        self.has_challenged, self._cleanup = False, cleanup
        self._port = cleanup.enter_context(socket.socket())
        self._port.bind(("127.0.0.1", 0))
        self._port.listen(socket.SOMAXCONN)
        self._port.setblocking(False)
        secret, challenge = os.urandom(20).hex().encode(), b"%d" % int.from_bytes(os.urandom(16))
        self._request, self._answer = handshake(secret, challenge)
        # Only its owner can read it.
        descriptor, self._secret_path = tempfile.mkstemp(prefix="aiomr-pipes-")
        cleanup.callback(self._remove_secret)
        with open(descriptor, "wb") as file:
            file.write(secret)
        self.variables = {
            **dict.fromkeys(PORT_VARIABLES, str(self._port.getsockname()[1])),
            **dict.fromkeys(SECRET_VARIABLES, self._secret_path),
        }

    async def serve(self) -> None:
        challenges: list[asyncio.Task[None]] = []
        async with task_group() as group:
            while True:
                await ready(self._port.fileno())
                with suppress(BlockingIOError, ConnectionError):
                    caller = self._port.accept()[0]
                    challenges = [each for each in challenges if not each.done()]
                    if len(challenges) >= MAX_CALLERS:
                        challenges.pop(0).cancel()
                    challenges.append(group.create_task(self._challenge(caller)))
                    challenges[-1].add_done_callback(partial(_hang_up, caller))

    async def _challenge(self, caller: socket.socket) -> None:
        if self.connection.done():
            return
        self.has_challenged, heard = True, b""
        with suppress(ConnectionError):
            caller.setblocking(False)
            caller.sendall(self._request)
            while len(heard) < len(self._answer):
                await ready(caller.fileno())
                if not (data := caller.recv(len(self._answer) - len(heard))):
                    break
                heard += data
        if hmac.compare_digest(heard, self._answer) and not self.connection.done():
            with suppress(OSError):  # macOS refuses once the other end has closed.
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connection.set_result(self._cleanup.enter_context(Descriptor(caller.detach())))
            self._remove_secret()

    def _remove_secret(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._secret_path)


def _hang_up(caller: socket.socket, challenge: object) -> None:
    caller.close()
