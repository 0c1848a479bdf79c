"""Writes containers as JSON. Unlike the json module, it takes bytes and keys of any plain type."""

from _json import encode_basestring

import cython

from aiostream_mr.errors import BadRecord

MAX_DEPTH = 200


def as_json(value: object, is_exact: bool) -> str:
    """With is_exact, subclasses are refused too, since they would arrive as their base."""
    return _json_of(value, is_exact, 0)


@cython.cfunc
def _json_of(value: object, is_exact: cython.bint, depth: cython.int) -> str:
    if depth > MAX_DEPTH:
        raise BadRecord("a value holds itself, or is nested too deeply")
    if value is None or value is True or value is False:
        return "null" if value is None else "true" if value else "false"
    if not is_exact or type(value) in (str, int, float, tuple, list, dict, bytes):
        if isinstance(value, str):
            return encode_basestring(value)
        if isinstance(value, int):
            return int.__repr__(value)
        if isinstance(value, float):
            text = float.__repr__(value)
            return text.replace("inf", "Infinity").replace("nan", "NaN") if "n" in text else text
        if isinstance(value, (tuple, list)):
            return "[" + ", ".join([_json_of(item, is_exact, depth + 1) for item in value]) + "]"
        if isinstance(value, bytes):
            return encode_basestring(value.decode("utf-8", "surrogateescape"))
        if isinstance(value, dict):
            members = []
            for key, item in value.items():
                name = _json_of(key, is_exact, depth + 1)
                name = name if name.startswith('"') else encode_basestring(name)
                members.append(f"{name}: {_json_of(item, is_exact, depth + 1)}")
            return "{" + ", ".join(members) + "}"
    kind = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
    raise BadRecord(
        f"a key or value cannot be of the type {kind}. Convert it to None, a bool, an int, a "
        "float, a str or bytes, or to a plain list, tuple or dict of those"
    )
