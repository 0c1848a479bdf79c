"""Plain encoders for pairs and typed bytes."""

import struct

from aiostream_mr.formats.pairs import Pairs, Types


def int32(number):
    return struct.pack(">i", number)


def sized(content):
    return int32(len(content)) + content


def pairs_of(rows, key, value):
    block = b"".join(sized(item) for row in rows for item in row)
    return Pairs(iter([memoryview(block)]), Types(key, value))


def rows_of(pairs):
    items = []
    for block in pairs.blocks:
        at = 0
        while at < len(block):
            end = at + 4 + int.from_bytes(block[at : at + 4], "big")
            items.append(bytes(block[at + 4 : end]))
            at = end
        assert 0 < at == len(block) and len(items) % 2 == 0
    return list(zip(items[::2], items[1::2], strict=True))


def joined(blocks):
    return b"".join(map(bytes, blocks))


def typed(value):
    """A tuple becomes a vector."""
    match value:
        case bool():
            return bytes([2, value])
        case int():
            return b"\3" + int32(value) if abs(value) < 2**31 else struct.pack(">bq", 4, value)
        case float():
            return struct.pack(">bd", 6, value)
        case bytes():
            return b"\0" + sized(value)
        case str():
            return b"\7" + sized(value.encode(errors="surrogateescape"))
        case tuple():
            return b"\x08" + int32(len(value)) + b"".join(map(typed, value))
        case list():
            return b"\x09" + b"".join(map(typed, value)) + b"\xff"
    return b"\x0a" + int32(len(value)) + b"".join(typed(k) + typed(v) for k, v in value.items())


def random_item(random, depth=0):
    code = random.choice([*range(8), 50, 200] + [8, 9, 10] * (3 - depth))
    if 1 <= code <= 6:
        return bytes([code]) + random.randbytes((1, 1, 4, 8, 4, 8)[code - 1])
    if code not in (8, 9, 10):
        return bytes([code]) + sized(random.randbytes(random.randrange(12)))
    count = random.randrange(4)
    items = b"".join(random_item(random, depth + 1) for _ in range(count * (1 + (code == 10))))
    return b"\x09" + items + b"\xff" if code == 9 else bytes([code]) + int32(count) + items


def damaged(random, data):
    data = bytearray(data)
    for _ in range(random.randrange(3)):
        data[random.randrange(len(data))] = random.choice([*range(12), 127, 128, 255])
    return bytes(data[: random.choice([len(data), random.randrange(len(data))])])
