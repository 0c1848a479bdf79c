"""A dump with every type in it, built without the code under test."""

import struct
from datetime import datetime

import bson
from bson.datetime_ms import DatetimeMS

VALUES = [
    *(None, True, 7, -(2**31), bson.Int64(7), bson.Int64(-(2**63)), bson.Int64(2**53 + 1)),
    *(7.0, -0.0, 1e300, 5e-324, float("inf"), float("nan"), "", 'é\t\n"\0\u2028😀'),
    *(datetime(2024, 3, 1, 12, 0, 0, 1000 * ms) for ms in (0, 1, 251, 999)),
    *(DatetimeMS(-1), DatetimeMS(2**62), b"\0\xff", bson.Binary(bytes(16), 4)),
    *(bson.Binary(b"ab", 2), bson.Binary(b"ab", 128), bson.ObjectId(b"twelve bytes")),
    *(bson.Decimal128("1.10"), bson.Decimal128("-0E+3"), bson.Timestamp(2**32 - 1, 2)),
    *(bson.MinKey(), bson.MaxKey(), bson.Regex("^a", "im"), bson.Code("f()")),
    *(bson.Code("g()", {"n": bson.Int64(1)}), {}, [], [bson.Int64(1), {"z": 1, "_id": 2}]),
    *({"$ref": "c", "$id": 1, "more": 2, "$db": "d"}, {"$regex": "a", "$options": "i"}),
]
# What pymongo cannot write: undefined, a symbol, a pointer, and a repeated name.
ELEMENTS = [
    b"\x06v\0",
    b"\x0ev\0\2\0\0\0s\0",
    b"\x0cv\0\2\0\0\0c\0twelve bytes",
    b"\x12v\0\1\0\0\0\0\0\0\0\x0av\0",
]
# A mapper whose second task fails once, after --resume has kept the first.
FAILS_ONCE = """cat; [ $mapreduce_task_partition = 0 ] && exit
until find . -path '*/map-*/manifest' | grep -q .; do sleep 0.01; done; ! mkdir tried"""


def document(body):
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def every_type():
    """Return documents in the order of their _id."""
    bodies = [*(bson.encode({"v": value, "a": 1})[4:-1] for value in VALUES), *ELEMENTS]
    return [document(b"\x10_id\0" + struct.pack("<i", n) + body) for n, body in enumerate(bodies)]


def numbered(count):
    return "".join(f'{{"n":{n}}}\n' for n in range(count))
