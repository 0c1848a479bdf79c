"""Our half of Hadoop's recorded traffic, and random messages against a plain oracle."""

import io
import random
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest
from pipes_fake import encoded, messages, read_field

from aiostream_mr.blocks import converted
from aiostream_mr.formats.lines import at_most
from aiostream_mr.formats.pairs import TEXTS, Pairs, Types, Writable
from aiostream_mr.hadoop.pipes import downlink
from aiostream_mr.hadoop.pipes.listener import handshake
from aiostream_mr.hadoop.pipes.uplink import BrokenProtocol, Shape, Uplink
from aiostream_mr.hadoop.streaming.numbered_kernel import drop_partitions
from aiostream_mr.process.supervision import Supervision

pytestmark = pytest.mark.kernels
RECORDED = sorted(Path(__file__).with_name("pipes_transcripts").glob("*.down"))
KINDS = {kind.java_class.encode(): kind for kind in Writable}


def packed(pairs):
    return b"".join(len(item).to_bytes(4) + item for pair in pairs for item in pair)


def in_blocks(pairs, size):
    return (memoryview(packed(pairs[at : at + size])) for at in range(0, len(pairs), size))


def joined(blocks):
    return b"".join(map(bytes, blocks))


def heard(data, shape, size):
    supervision = Supervision(folder="", env={}, stop=None, watchdog=None, on_stderr=print)
    uplink = Uplink(shape, supervision)
    pairs = joined(uplink.pairs(at_most(size, [data])))
    assert uplink.is_done
    return pairs, supervision


def numbered(message, partitions):
    code = 1
    for byte in message[-2]:
        code = 31 * code + (byte ^ 128) - 128
    number = message[1] if message[0] == 51 else (code & 0x7FFFFFFF) % partitions
    return number.to_bytes(4) + message[-2], message[-1]


def check_upstream(data, size):
    said = list(messages(io.BytesIO(data)))
    records = [message for message in said if message[0] in (50, 51)]
    names = {m[1]: (m[2].decode(), m[3].decode()) for m in said if m[0] == 55}
    totals = Counter(dict.fromkeys(names.values(), 0))
    for _, number, amount in (message for message in said if message[0] == 56):
        totals[names[number]] += amount
    plain, supervision = heard(data, Shape(TEXTS), size)
    assert plain == packed(record[-2:] for record in records)
    assert supervision.counters == dict(totals)
    assert supervision.status == ["", *(m[1].decode() for m in said if m[0] == 52)][-1]
    shuffled, _ = heard(data, Shape(TEXTS, 7, False), size)
    assert shuffled == packed(numbered(record, 7) for record in records)
    assert joined(converted(iter([memoryview(shuffled)]), drop_partitions)) == plain


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_we_say_what_hadoop_said(path):
    recorded = path.read_bytes()
    (_, _, challenge), _, (_, texts), task, *rest = messages(io.BytesIO(recorded))
    conf = dict(zip(texts[::2], texts[1::2], strict=True))
    request, answer = handshake(b"throwaway-secret", challenge)
    if task[0] == downlink.RUN_MAP:
        uri = read_field(io.BytesIO(task[1]), "b").decode()
        split = downlink.file_split(uri, 0, int.from_bytes(task[1][-8:]))
        items = in_blocks([message[1:] for message in rest[1:-1]], 2)
        pairs = Pairs(items, Types(*map(KINDS.get, rest[0][1:]))) if task[3] else None
        ours = downlink.map_task(conf, split, task[2], pairs)
    else:
        items = []
        for code, field in rest[:-1]:
            if code == 6:
                key = field
            else:
                items.append((key, field))
        ours = downlink.reduce_task(conf, bool(task[2]), Pairs(in_blocks(items, 1), TEXTS))
    assert request + joined(ours) == recorded
    assert path.with_suffix(".up").read_bytes().startswith(answer)


@pytest.mark.parametrize("size", [1, 5, 1000])
@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_we_understand_what_hadoops_library_said(path, size):
    check_upstream(path.with_suffix(".up").read_bytes()[30:], size)


@pytest.mark.parametrize("size", [3, 100_000])
def test_random_messages_are_decoded(size):
    rng = random.Random(size)
    said = [(55, number, b"group", b"name %d" % (number % 9)) for number in range(300)]
    for _ in range(300):
        pair = [rng.randbytes(rng.choice([0, 1, 127, 128, 300])) for _ in "kv"]
        amount = rng.choice([1, -200, 2**31 - 1, 2**63 - 1])
        said += [(50, *pair), (51, rng.randrange(7), *pair), (56, rng.randrange(300), amount)]
    if size > 3:
        said += [(50, b"long", bytes(900_000)), *[(50, b"", b"")] * 30_000]
    check_upstream(b"".join(encoded(*m) for m in [*said, (52, b"last"), (54,)]), size)


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_each_key_is_sent_once(size):
    rng = random.Random(size)
    pairs = [(b"k" * rng.randrange(4), rng.randbytes(rng.randrange(200))) for _ in range(99)]
    pairs = sorted([*pairs, (b"k", bytes(300_000))])
    sent = joined(downlink.reduce_task({}, True, Pairs(in_blocks(pairs, size), TEXTS)))
    expected = []
    for key, group in groupby(pairs, lambda pair: pair[0]):
        expected += [(6, key), *((7, value) for _, value in group)]
    assert list(messages(io.BytesIO(sent)))[3:-1] == expected


def test_variable_length_numbers_travel_as_java_writes_them():
    pairs = [((-300).to_bytes(4, signed=True), (2**40).to_bytes(8))]
    types = Types(Writable.VINT, Writable.VLONG)
    sent = joined(downlink.map_task({}, b"", 1, Pairs(in_blocks(pairs, 1), types)))
    assert sent.endswith(encoded(4, encoded(-300), encoded(2**40), 8))


@pytest.mark.parametrize(
    ("shape", "message", "problem"),
    [
        (Shape(TEXTS), (99,), "unknown code 99"),
        (Shape(TEXTS), (50, -1), "length of -1"),
        (Shape(TEXTS), (50, b"k", 2**62), f"length of {2**62}"),
        (Shape(TEXTS), (52, 2**40), f"length of {2**40}"),
        (Shape(TEXTS), (56, 0, 1), "not registered"),
        (Shape(TEXTS, 2, False), (51, 2, b"k", b"v"), "partition 2, which is not from 0 to 1"),
        (Shape(TEXTS, 2, False), (51, -1, b"k", b"v"), "partition -1"),
        (Shape(TEXTS, 0, False), (51, 0, b"k", b"v"), "-partitioner must not"),
        (Shape(Types(Writable.INT, Writable.TEXT)), (50, b"12", b""), "2 bytes .*IntWritable"),
    ],
)
def test_nonsense_is_refused(shape, message, problem):
    with pytest.raises(BrokenProtocol, match=problem):
        heard(encoded(*message), shape, 100)
