"""Hadoop's codec classes."""

from aiostream_mr.formats.codecs.registry import Codec, codec_named

CODEC_PACKAGE = "org.apache.hadoop.io.compress."
HADOOP_CODECS: dict[str, Codec] = {
    "DefaultCodec": codec_named("deflate"),
    "DeflateCodec": codec_named("deflate"),
    "GzipCodec": codec_named("gzip"),
    "BZip2Codec": codec_named("bzip2"),
    "SnappyCodec": codec_named("snappy"),
    "Lz4Codec": codec_named("lz4"),
    "ZStandardCodec": codec_named("zstd"),
}
