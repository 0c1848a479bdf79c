"""Finds an input format by its name. Each is imported only when it is used."""

import os
from typing import TYPE_CHECKING

from aiostream_mr.errors import InputError
from aiostream_mr.input.formats.dumps import is_named_bson
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.storage.files import InputFile

if TYPE_CHECKING:
    from aiostream_mr.input.formats.base import InputFormat


def input_format(
    spec: str, delimiter: bytes | None = None, wraps_longs: bool = False
) -> "InputFormat":
    """spec is a value of --input-format, or "sequence:text" for keys and values as Text."""
    name, _, argument = spec.partition(":")
    if name == "bson":
        from aiostream_mr.input.formats.bson import BsonInput

        return BsonInput(wraps_longs)
    if name == "xml":
        from aiostream_mr.input.formats.xml import XmlElements, XmlRecords

        begin, comma, end = os.fsencode(argument).partition(b",")
        return XmlRecords(begin, end, slow_match=False) if comma else XmlElements(begin)
    if name in ("sequence", "auto"):
        from aiostream_mr.input.formats.sequence import AutoInput, SequenceFileInput

        return AutoInput(delimiter) if name == "auto" else SequenceFileInput(argument == "text")
    if name == "typedbytes":
        from aiostream_mr.input.formats.typedbytes import TypedBytesInput

        return TypedBytesInput()
    from aiostream_mr.input.formats.text import TextInput

    return TextInput(delimiter, os.fsencode(argument or "\t") if name == "keyvalue" else None)


def options_for(file: InputFile, options: ReadOptions) -> ReadOptions:
    """Settle `auto`: tell BSON by its name, and SequenceFiles by their first bytes."""
    if options.input_format == "text" and not options.delimiter and is_named_bson(file):
        raise InputError(file.name, "is BSON, not text; add --input-format bson")
    if options.input_format != "auto":
        return options
    from aiostream_mr.input.formats.sequence import is_sequence_file

    name = "bson" if is_named_bson(file) else "sequence" if is_sequence_file(file) else "text"
    return options._replace(input_format=name)
