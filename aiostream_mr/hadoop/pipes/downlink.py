"""What we say to a binary."""

import os
from collections.abc import Mapping
from functools import partial

from aiostream_mr.blocks import Blocks, converted
from aiostream_mr.formats.pairs import Pairs
from aiostream_mr.formats.vint_kernel import vint_bytes
from aiostream_mr.hadoop.pipes.messages_kernel import GroupWriter, write_map_items

START, SET_JOB_CONF, SET_INPUT_TYPES, RUN_MAP, RUN_REDUCE, CLOSE = 0, 1, 2, 3, 5, 8
PROTOCOL_VERSION = 0


def field(value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return vint_bytes(value)
    data = os.fsencode(value)
    return vint_bytes(len(data)) + data


def message(*code_and_fields: int | str | bytes) -> bytes:
    return b"".join(map(field, code_and_fields))


def file_split(uri: str, start: int, length: int) -> bytes:
    return field(uri) + start.to_bytes(8) + length.to_bytes(8)


def map_task(conf: Mapping[str, str], split: bytes, reducers: int, pairs: Pairs | None) -> Blocks:
    """Without pairs, the binary reads the split itself."""
    yield memoryview(_opening(conf) + message(RUN_MAP, split, reducers, pairs is not None))
    if pairs is not None:
        yield memoryview(message(SET_INPUT_TYPES, *(kind.java_class for kind in pairs.types)))
        yield from converted(pairs.blocks, partial(write_map_items, pairs.types))
        yield memoryview(message(CLOSE))


def reduce_task(conf: Mapping[str, str], pipes_output: bool, pairs: Pairs) -> Blocks:
    # Hadoop says partition 0 to every reducer. The real number is in the configuration.
    yield memoryview(_opening(conf) + message(RUN_REDUCE, 0, pipes_output))
    yield from converted(pairs.blocks, GroupWriter(pairs.types).step)
    yield memoryview(message(CLOSE))


def _opening(conf: Mapping[str, str]) -> bytes:
    texts = [text for entry in conf.items() for text in entry]
    return message(START, PROTOCOL_VERSION) + message(SET_JOB_CONF, len(texts), *texts)
