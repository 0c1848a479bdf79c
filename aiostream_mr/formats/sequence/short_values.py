"""Which codecs have kernels for values so short that a library call would cost more than them."""

from aiostream_mr.formats.codecs.registry import Codec

# `inline/short_streams.py` has the same numbers.
_FRAMINGS = {"deflate": 1, "gzip": 2, "snappy": 3, "lz4": 4}


def framing_of(codec: Codec) -> int:
    """With 0, the kernels leave every value to the library."""
    return _FRAMINGS.get(codec.name, 0)
