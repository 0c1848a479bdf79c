"""What a job needs to know of mongodump's files before it reads any."""

from collections.abc import Sequence

from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.formats.codecs.registry import plain_name
from aiostream_mr.storage.files import InputFile


def is_named_bson(file: InputFile) -> bool:
    return plain_name(file.path).endswith(".bson")


def is_dump_metadata(file: InputFile) -> bool:
    """Tell the JSON files that mongodump writes beside the data."""
    return plain_name(file.path).endswith((".metadata.json", "/prelude.json"))


def without_metadata(files: Sequence[InputFile]) -> list[InputFile]:
    kept = [file for file in files if not is_dump_metadata(file)]
    if files and not kept:
        raise InputError(files[0].name, "is a dump's metadata, and there is no BSON file with it")
    return kept


def require_pymongo() -> None:
    from importlib.util import find_spec

    if not find_spec("pymongo"):
        raise SettingsError("BSON needs the bson extra: pip install 'aiostream-mr[bson]'")
