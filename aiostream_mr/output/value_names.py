"""The folder's name for a value of `--partition-by`."""

import hashlib
import re

MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 3072  # For all of a line's values, which leaves room for the output's own path.
# Remote stores expand wildcards, and readers of a folder skip names that start with . or _.
_UNSAFE = re.compile(r"^[._]|[\0-\x1f\x7f-\x9f%/\\*?\[\udc80-\udcff]")


def folder_for(values: list[bytes]) -> bytes:
    most = min(MAX_NAME_BYTES, MAX_PATH_BYTES // len(values))
    return b"/".join([_name(value, most) for value in values])


def _name(value: bytes, most: int) -> bytes:
    """Escape as in a URL. No escape looks like `%` alone or `%~`, so names stay distinct."""
    name = _UNSAFE.sub(_escape, value[: most + 1].decode(errors="surrogateescape")).encode()
    if len(name) <= most:
        return name or b"%"
    ending = b"%~" + hashlib.sha256(value).hexdigest().encode()
    return name[: most - len(ending)].decode(errors="ignore").encode() + ending


def _escape(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))
