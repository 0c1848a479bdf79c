import bz2
import gzip
import lzma
import random
import zlib

import pytest

from aiostream_mr.blocks import BLOCK_BYTES
from aiostream_mr.errors import SettingsError
from aiostream_mr.formats.codecs.registry import CodecError, codec_for, codec_named
from aiostream_mr.formats.lines import at_most

TEXT = b"".join(b"line %d\n" % number for number in range(60))
WITH_CHECKSUMS = [codec_named(name) for name in ("gzip", "bzip2", "xz", "zstd")]
each_codec = pytest.mark.parametrize("codec", WITH_CHECKSUMS, ids=lambda codec: codec.name)


def through(stage, data, block_bytes=BLOCK_BYTES):
    return b"".join(map(bytes, stage(at_most(block_bytes, [data]))))


@each_codec
def test_every_member_is_decoded_at_any_block_size(codec):
    members = [TEXT, b"", b"x", TEXT]
    archive = b"".join(through(codec.encode, member) for member in members)
    for block_bytes in [*range(1, 40), 10_000]:
        assert through(codec.decode, archive, block_bytes) == b"".join(members)


@pytest.mark.parametrize(("name", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_agrees_with_the_standard_library(name, library):
    codec, data = codec_named(name), random.Random(1).randbytes(300_000) + TEXT * 2_000
    assert library.decompress(through(codec.encode, data)) == data
    assert through(codec.decode, library.compress(data)) == data


def test_a_gzip_header_with_every_field_may_arrive_in_parts():
    plain = gzip.compress(TEXT)
    header = plain[:3] + b"\x1e" + plain[4:10] + b"\4\0a\0cd" + b"name\0comment\0"
    member = header + (zlib.crc32(header) & 0xFFFF).to_bytes(2, "little") + plain[10:]
    for block_bytes in range(1, 60):
        assert through(codec_named("gzip").decode, member * 2, block_bytes) == TEXT * 2


@each_codec
def test_output_is_bounded_per_step(codec):
    archive = through(codec.encode, bytes(8 * BLOCK_BYTES))
    sizes = [len(block) for block in codec.decode(iter([memoryview(archive)]))]
    assert sum(sizes) == 8 * BLOCK_BYTES and max(sizes) <= BLOCK_BYTES


@each_codec
def test_truncation_and_junk_are_errors(codec):
    member = through(codec.encode, TEXT)
    cut = [(member * 2)[:end] for end in range(2 * len(member)) if end != len(member)]
    for archive in [*cut, member + b"\n", member + b"junk" * 9, bytes(4) + member]:
        with pytest.raises(CodecError):
            through(codec.decode, archive)


@each_codec
def test_damage_never_gives_wrong_bytes(codec):
    member = through(codec.encode, TEXT)
    for at in range(len(member)):
        damaged = bytearray(member)
        damaged[at] ^= 0x10
        try:
            decoded = through(codec.decode, member + damaged)
        except CodecError:
            continue
        assert decoded == TEXT * 2


def test_only_legal_padding_passes():
    gz, xz = gzip.compress(TEXT), lzma.compress(TEXT)
    assert through(codec_named("gz").decode, gz + bytes(7), 3) == TEXT
    assert through(codec_named("bz2").decode, bz2.compress(TEXT) + bytes(7), 3) == TEXT
    assert through(codec_named("xz").decode, (xz + bytes(8)) * 2, 3) == TEXT * 2
    for archive in (xz + bytes(3), xz + bytes(2) + xz + bytes(2)):
        with pytest.raises(CodecError, match="padding"):
            through(codec_named("xz").decode, archive)


def test_names_and_suffixes():
    assert codec_for("a.TXT.GZ") is codec_named("gzip")
    assert codec_for("a.gz/b") is None and codec_for("gz") is None
    with pytest.raises(SettingsError, match="gzip, bzip2, xz, zstd"):
        codec_named("zip")
