"""Connects to the collection that a URL names, and words errors without the URL's secrets."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import pymongo
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError, OperationFailure, PyMongoError
from pymongo.uri_parser import split_options

from aiostream_mr.errors import OutputError, SettingsError
from aiostream_mr.urls import bare, parts_of, redacted_about

# The driver waits 30 s for a server, which outlasts an election but is slow to show a typo.
PATIENCE_SECONDS = 5
MAX_NAMESPACE_BYTES = 255
DUPLICATE_KEY = 11000


@contextmanager
def connected(url: str) -> Iterator[Collection[Any]]:
    """Enter it under `server_errors`."""
    database, name, options = _parsed(url)
    # With w=0 the server would not tell us of documents that it refused.
    concern: dict[str, Any] = {"w": 1} if options.get("w") == 0 else {}
    with pymongo.MongoClient[Any](url, **concern) as client:
        collection = client[database][name]
        # The driver has turned the option into seconds.
        with pymongo.timeout(options.get("serverSelectionTimeoutMS", PATIENCE_SECONDS)):
            client.admin.command("ping")
        yield collection


def _parsed(url: str) -> tuple[str, str, Any]:
    """Return the database, the collection and the options."""
    _, user, place, query = parts_of(url)
    if re.search(r"\s", url) or re.search("[/?@]", user[:-1]) or user.count(":") > 1:
        raise SettingsError(
            "a MongoDB URL must have its spaces percent-encoded, and any : / ? or @ in its password"
        )
    namespace = unquote(place.partition("/")[2])
    database, _, name = namespace.partition(".")
    if not (database and name):
        raise SettingsError(f"the output {bare(url)} must be like mongodb://HOST/DB.COLLECTION")
    if name.startswith("system.") or len(namespace.encode(errors="replace")) > MAX_NAMESPACE_BYTES:
        raise SettingsError(f"the collection's name in {bare(url)} is reserved or too long")
    # The client would only warn of a bad option, such as tls=ture.
    return database, name, split_options(query[1:], warn=False) if query[1:] else {}


@contextmanager
def server_errors(url: str) -> Iterator[None]:
    try:
        yield
    except SettingsError:
        raise
    except (PyMongoError, ValueError, OSError) as error:  # The last two come from options.
        problem = redacted_about(_problem(error), url)
        raise OutputError(f"cannot write the output {bare(url)}: {problem}") from None


def _problem(error: Exception) -> str:
    if not isinstance(error, OperationFailure) or not (details := error.details):
        return re.split(r" \(configured timeouts|, Timeout: ", str(error))[0]
    if isinstance(error, BulkWriteError):  # Its own text holds the whole document.
        details = [*details["writeErrors"], *details["writeConcernErrors"]][0]
    text = str(details.get("errmsg", error))
    if details.get("code") == DUPLICATE_KEY and "dup key: " in text:
        return f"two documents have the same {text.partition('dup key: ')[2][:200]}"
    return text
