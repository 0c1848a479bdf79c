"""Tells from its first bytes how a file is packed. No text matches any of these signatures."""

import re

from aiostream_mr.formats.codecs.registry import CODECS, codec_for

HEAD_BYTES = 512  # A tar header.
ZIP, TAR = "zip", "tar"

_STARTS = {
    b"\x1f\x8b\x08": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "LZ4 frame",
    b"\xff\x06\0\0sNaPpY": "framed snappy",
    b"PK\x03\x04": ZIP,
    b"PK\x05\x06\0\0": ZIP,
}
# Text can start as these do, so each goes on to a byte that text lacks.
_BZIP2 = rb"(?s)BZh[1-9](1AY&SY....[\0-\x06]|\x17rE8P\x90)"
_LZMA = rb"(?s)\]\0...(\xff{8}|.{5}\0\0\0)\0"
_ZLIB_STARTS = b"x\x01", b"x^", b"x\x9c", b"x\xda"
_SKIPPABLE_FRAME = b"\x2a\x4d\x18"  # After a first byte from 0x50 to 0x5f.
# All but white space, the escape of colours, and what Hive and ASCII use to divide fields.
_NOT_IN_TEXT = bytes([0, *range(4, 9), *range(14, 27)])

_AS_TEXT = "export it as text"
_UNREAD = {
    b"7z\xbc\xaf\x27\x1c": ("a 7-Zip archive", "pipe it through 7z x -so"),
    b"Rar!\x1a\x07": ("a RAR archive", "pipe it through unrar p -inul"),
    b"\x1f\x9d": ("packed by compress", "pipe it through zcat"),
    b"LZIP\x01": ("packed by lzip", "pipe it through lzip -dc"),
    b"\x89LZO\0": ("packed by lzop", "pipe it through lzop -dc"),
    b"\x02\x21\x4c\x18": ("in LZ4's legacy format", "pipe it through lz4 -dc"),
    b"SEQ\x06": ("a SequenceFile", "add --input-format sequence"),
    b"BAM\x01": ("a BAM file", "pipe it through samtools view"),
    b"PAR1\x15": ("a Parquet file", _AS_TEXT),
    b"Obj\x01\x04\x14avro": ("an Avro file", _AS_TEXT),
    b"Obj\x01\x04\x16avro": ("an Avro file", _AS_TEXT),
    b"SQLite format 3\0": ("an SQLite database", _AS_TEXT),
    b"\xd0\xcf\x11\xe0\xa1\xb1": ("an Office document", _AS_TEXT),
}
_SIGNED = tuple(_STARTS)


def packing_of(head: bytes, name: str = "") -> str:
    """Return ZIP, TAR, a codec's name, or nothing.

    The name counts only for bytes that are neither text nor signed: Hadoop's block formats have
    no signature, and a damaged one should be reported rather than read as text.
    """
    if head.startswith(_SIGNED):
        return next(packing for start, packing in _STARTS.items() if head.startswith(start))
    if head.startswith(b"BZh") and re.match(_BZIP2, head):
        return "bzip2"
    if head.startswith(b"]") and re.match(_LZMA, head):
        return "lzma"
    if head[1:4] == _SKIPPABLE_FRAME and head[0] >> 4 == 5:
        return packing_of(head[8 + int.from_bytes(head[4:8], "little") :], name) or "zstd"
    if _is_tar(head) or is_empty_tar(head, name):
        return TAR
    if head.startswith(_ZLIB_STARTS) and _inflates(head):
        return "deflate"
    codec = codec_for(name)
    return codec.name if codec and _is_binary(head) and not wide_encoding(head) else ""


def is_empty_tar(head: bytes, name: str) -> bool:
    """It has no header, only the zeros that end one."""
    return head == bytes(HEAD_BYTES) and has_archive_name(name)


def has_archive_name(name: str) -> bool:
    return bool(re.search(r"(?i)\.(zip|tar(\.\w+)?|t[gx]z|tbz2?|tzst)$", name))


def refusal_as_text(head: bytes) -> str:
    """Say why a well-known binary format cannot be read as lines, if this is one."""
    for start, (kind, remedy) in _UNREAD.items():
        if head.startswith(start):
            return f"is {kind}; {remedy}, or give it to the mapper with --input-format raw"
    return ""


def wide_encoding(head: bytes) -> str:
    """Name the encoding of UTF-16 or UTF-32 text."""
    if head.startswith((b"\xff\xfe\0\0", b"\0\0\xfe\xff")):
        return "utf-32"
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "utf-16"
    # With no BOM, it shows as ASCII with a NUL beside each letter.
    if len(head) >= 8 and 0 in head[:2]:
        for encoding, letter in ("utf-16-le", rb"[\t-~]\0"), ("utf-16-be", rb"\0[\t-~]"):
            if re.match(rb"(%b){%d}" % (letter, min(len(head) // 2, 8)), head):
                return encoding
    return ""


def _is_binary(head: bytes) -> bool:
    is_cut_signature = bool(head) and any(start.startswith(head) for start in _SIGNED)
    return is_cut_signature or len(head.translate(None, _NOT_IN_TEXT)) < len(head)


def _is_tar(head: bytes) -> bool:
    if len(head) < HEAD_BYTES or 0 not in head:
        return False
    # The checksum counts its own eight bytes as spaces.
    total = sum(head[:148]) + 8 * ord(" ") + sum(head[156:HEAD_BYTES])
    return any(head) and head[148:156].strip(b" \0").lstrip(b"0") == b"%o" % total


def _inflates(head: bytes) -> bool:
    """Hive's text can start as zlib data does, but does not go on like it."""
    decoder, damage = CODECS["deflate"].new_decoder()
    try:
        decoder.decompress(head, HEAD_BYTES * 1032)
    except damage:
        return False
    return decoder.eof or (len(head) == HEAD_BYTES and _is_binary(head))
