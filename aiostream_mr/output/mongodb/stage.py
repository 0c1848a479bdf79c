"""The collection that a job fills, and then renames to its output."""

import hashlib
import os
import socket
from contextlib import suppress
from typing import Any

import psutil
import pymongo
from pymongo.collection import Collection
from pymongo.errors import OperationFailure, PyMongoError

from aiostream_mr.errors import OutputError
from aiostream_mr.flow.pool import waiting
from aiostream_mr.output.mongodb.server import PATIENCE_SECONDS

NAMESPACE_EXISTS = 48


class Stage:
    """Its name tells the machine and process that own it. Every method blocks."""

    def __init__(self, target: Collection[Any], shown: str, overwrite: bool) -> None:
        self._target, self._shown, self._overwrite = target, shown, overwrite
        self._database, self._prefix = target.database, f"aiomr_staged.{_machine()}."
        self.collection = self._database[f"{self._prefix}{os.getpid()}.{os.urandom(4).hex()}"]

    def create(self) -> None:
        """As with MongoDB's own $out, a collection that is replaced keeps its rules and indexes."""
        self._drop_abandoned()
        old = self._description(self._target)
        if old and not self._overwrite:
            raise self._exists()
        options = old.get("options", {})
        if old and (kind := "capped" if options.get("capped") else old["type"]) != "collection":
            raise OutputError(
                f"--overwrite will not replace {self._shown}: its type is {kind}. "
                "Drop it, or choose another output."
            )
        self._database.command("create", self.collection.name, **options)
        self._identity = self._description(self.collection).get("info")
        self._copy_indexes()

    def publish(self) -> None:
        # An insert makes a dropped collection anew, without the documents that came before.
        if self._description(self.collection).get("info") != self._identity:
            raise OutputError(
                f"cannot write the output {self._shown}: "
                f"its staged collection {self.collection.name} was dropped while the job ran"
            )
        self._copy_indexes()  # Any that were added meanwhile.
        try:
            self.collection.rename(self._target.name, dropTarget=self._overwrite)
        except OperationFailure as error:
            if error.code == NAMESPACE_EXISTS and not self._overwrite:
                raise self._exists() from None
            raise

    def drop(self) -> None:
        """It does no harm after `publish`. If the server is gone, a later job does it."""
        with waiting(), suppress(PyMongoError), pymongo.timeout(PATIENCE_SECONDS):
            self.collection.drop()

    def _drop_abandoned(self) -> None:
        for name in self._database.list_collection_names():
            owner = name.removeprefix(self._prefix).partition(".")[0]
            is_ours = name.startswith(self._prefix) and owner.isdecimal()
            if is_ours and not psutil.pid_exists(int(owner)):
                with suppress(OperationFailure):
                    self._database.drop_collection(name)

    def _copy_indexes(self) -> None:
        listed = self._target.list_indexes() if self._overwrite else ()
        if indexes := [each for each in listed if dict(each["key"]) != {"_id": 1}]:
            self._database.command("createIndexes", self.collection.name, indexes=indexes)

    def _description(self, collection: Collection[Any]) -> dict[str, Any]:
        return dict(next(self._database.list_collections(filter={"name": collection.name}), {}))

    def _exists(self) -> OutputError:
        return OutputError(
            f"Output collection {self._shown} already exists; "
            "drop it, choose another, or give --overwrite"
        )


def _machine() -> str:
    """Name the place in which our process id means something. A container has ids of its own."""
    place = socket.gethostname()
    with suppress(OSError):
        place += os.readlink("/proc/self/ns/pid")
    with suppress(OSError), open("/etc/machine-id") as file:
        place += file.read()
    return hashlib.sha256(os.fsencode(place)).hexdigest()[:12]
