"""The thread that writes a feed to a program's stdin."""

import os
import threading
from collections.abc import Generator

from aiostream_mr.blocks import Feed
from aiostream_mr.errors import Stopped
from aiostream_mr.process.child import Child
from aiostream_mr.process.pipes import Writer
from aiostream_mr.process.supervision import Supervision


class Feeder(threading.Thread):
    """Once started, it owns the feed and the descriptor that the child reads, and closes both."""

    def __init__(self, feed: Feed, child: Child, supervision: Supervision, descriptor: int) -> None:
        super().__init__(name=f"aiomr-feed-{child.pid}", daemon=True)
        self.error: BaseException | None = None
        self.failed_first = False  # The program was still running when the feed failed.
        self.program_ended = threading.Event()
        self._feed, self._child, self._supervision = feed, child, supervision
        self._descriptor = descriptor

    def run(self) -> None:
        try:
            self._write_feed()
        except BaseException as error:
            self.error, self.failed_first = error, not self._child.has_exited()
            # Closing first would let the program take part of its input for the whole.
            self._child.kill()
        self._set_waiting(False)
        os.close(self._descriptor)
        try:
            close_feed(self._feed)
        except BaseException as error:
            self.error = self.error or error

    def _write_feed(self) -> None:
        writer = Writer(self._descriptor, self.program_ended, self._child.mark_active)
        self._set_waiting(True)
        for block in self._feed:
            self._set_waiting(False)
            if self._supervision.stop.is_set():
                raise Stopped
            try:
                writer.write(block)
            except (ConnectionError, Stopped):  # The exit status says whether that was wrong.
                return
            self._set_waiting(True)

    def _set_waiting(self, waiting: bool) -> None:
        self._child.mark_active()
        self._child.awaits_feed = waiting


def close_feed(feed: Feed) -> None:
    if isinstance(feed, Generator):
        feed.close()
