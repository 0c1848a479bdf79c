"""The first bytes, not the name, say how a file is packed and encoded."""

import gzip

import pytest
from input_support import BOM, MIB, PACKERS, numbered, piped, ran, shell, streamed, tar_of, zip_of
from support import aiomr, write

from aiostream_mr import InputError

pytestmark = pytest.mark.usefixtures("here")

LINES = numbered(500)
SUFFIXES = "", ".txt", ".gz", ".gz.1", ".bz2", ".xz", ".zst", ".lz4", ".snappy", ".deflate", ".zip"
each_codec = pytest.mark.parametrize("codec", PACKERS)


def under_every_name(data):
    for suffix in SUFFIXES:
        write(f"in/data{suffix}", data)
    return "in"


@each_codec
def test_a_codec_is_read_under_any_name(codec):
    assert ran(under_every_name(PACKERS[codec](LINES)), reducers=0).output == LINES * len(SUFFIXES)


@each_codec
def test_a_codec_is_read_from_stdin(codec):
    assert aiomr("run", stdin=PACKERS[codec](LINES)).stdout == LINES


@each_codec
def test_a_signature_may_arrive_a_byte_at_a_time(codec):
    assert ran(bytes([byte]) for byte in PACKERS[codec](b"b\na\n")).output == b"a\nb\n"


@each_codec
def test_compressed_nothing_is_empty(codec):
    assert ran([write("a", PACKERS[codec](b"")), write("b", "b\n")]).output == b"b\n"


@each_codec
def test_a_stream_that_is_cut_short_is_an_error(codec):
    with pytest.raises(InputError, match="input data"):
        ran(write("data", PACKERS[codec](numbered(5000))[:-9]))


@pytest.mark.parametrize("codec", sorted(set(PACKERS) - {"lzma", "zlib"}))
def test_streams_that_were_joined_are_all_read(codec):
    assert ran(write("data", PACKERS[codec](b"a\n") + PACKERS[codec](b"b\n"))).output == b"a\nb\n"


def test_one_codec_may_lie_inside_another():
    assert ran(write("data.gz", PACKERS["gzip"](PACKERS["zstd"](LINES)))).output == LINES


@pytest.mark.parametrize("codec", ["gzip", "bzip2", "xz"])
def test_padding_is_ignored_but_other_trailing_bytes_are_not(codec):
    padded = PACKERS[codec](LINES) + bytes(1024)

    assert ran(write("data", padded)).output == LINES
    with pytest.raises(InputError, match="input data"):
        ran(write("data", padded + b"a line that was appended\n"))


@pytest.mark.parametrize(
    "start",
    [
        *(b"BZh", b"BZh9 is a name", b"BZh91AY&SY and so on", b"PK", b"]", b"P*M", b"SEQ", b"PAR1"),
        *(b"x^2 + y^2", b"x^", b"x\x01y\x01z", b"x" * 257 + b"ustar  ", b"(\xb5/", b"LZIP", b"7z"),
    ],
    ids=lambda start: repr(start[-12:]),
)
def test_text_is_never_taken_for_a_codec(start):
    for text in start + b"\n", start + b"\n" + LINES:
        assert ran(under_every_name(text), reducers=0).output == text * len(SUFFIXES)
        assert ran(text, reducers=0).output == text


def test_a_file_of_no_bytes_is_empty_under_any_name():
    write("in/data.tar.gz", b"")
    assert ran(under_every_name(b""), reducer="wc -l").output.split() == [b"0"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_wide_text_is_refused_with_the_flag_that_reads_it(encoding, pack):
    write("data", pack("name\tcafé\r\nzone\t9\r\n".encode(encoding)))

    with pytest.raises(InputError, match=f"add --encoding {encoding}$"):
        ran("data")
    assert ran("data", encoding=encoding).output.decode() == "name\tcafé\nzone\t9\n"


@pytest.mark.parametrize("start", [b"7z\xbc\xaf\x27\x1c", b"PAR1\x15", b"SQLite format 3\0"])
def test_a_well_known_binary_format_is_not_read_as_lines(start):
    with pytest.raises(InputError, match="--input-format raw"):
        ran(write("data", start + bytes(600)))


def test_raw_gives_each_file_whole_and_untouched():
    contents = [
        BOM + b"a\r\nb",
        gzip.compress(LINES),
        zip_of({"a": LINES}),
        tar_of({"a": LINES}),
        "a\n".encode("utf-16"),
        b"a line\r\n" * (MIB + 1),
    ]
    for name, content in zip(["0", "1.gz", "2.zip", "3.tar", "4", "5"], contents, strict=True):
        write(f"in/{name}", content)
    sums, settings = [shell("cksum", each) for each in contents], {"mapper": "cksum", "reducers": 0}

    assert ran("in", input_format="raw", **settings).parts == sums
    for content, checksum in zip(contents, sums, strict=True):
        with piped(content) as path:
            assert ran(path, input_format="raw", **settings).parts == [checksum]


XML, ELEMENTS = "<r>\n<p>café</p>\n<p>b</p></r>\n", "<p>b</p>\n<p>café</p>\n".encode()
each_xml_format = pytest.mark.parametrize("input_format", ["xml:p", "xml:<p>,</p>"])


@each_xml_format
def test_xml_is_read_in_any_codec(input_format):
    for codec, pack in PACKERS.items():
        write(f"in/{codec}", pack(BOM + XML.encode()))

    output = ran("in", input_format=input_format, reducer="uniq -c").output

    assert output.split() == [word for each in ELEMENTS.split() for word in (b"9", each)]
    assert ran(gzip.compress(XML.encode()), input_format=input_format).output == ELEMENTS


@each_xml_format
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_wide_xml_does_not_read_as_empty(input_format, encoding):
    for data in XML.encode(encoding), gzip.compress(XML.encode(encoding)):
        for split_size in "auto", 20:
            settings = {"input_format": input_format, "split_size": split_size}
            with pytest.raises(InputError, match=f"add --encoding {encoding}$"):
                ran(write("data.xml", data), **settings)
            assert ran("data.xml", encoding=encoding, **settings).output == ELEMENTS


@each_xml_format
def test_xml_is_converted_from_its_encoding(input_format):
    write("data.xml", XML.encode("latin-1"))
    assert ran("data.xml", input_format=input_format, encoding="latin-1").output == ELEMENTS


@each_xml_format
@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE r SYSTEM "<p>no</p>">',
        '<!DOCTYPE r [ <!ENTITY e "a > b ]> <p>no</p>"> ]>',
        "<!DOCTYPE r [ <!-- it's > ]> <p>no</p> --> <!ENTITY e '\"<p>no</p>'> ]>",
        '<?xml version="1.0"?>\n<!-- c -->\n<!DOCTYPE r [ <?pi ]> <p>no</p> ?> ]>',
    ],
)
def test_nothing_in_a_doctype_is_a_record(input_format, doctype):
    data = (doctype + XML).encode()
    for inputs in write("data.xml", data), data:
        for split_size in "auto", 16:
            assert ran(inputs, input_format=input_format, split_size=split_size).output == ELEMENTS


SLOW_READER = "StreamXmlRecordReader,begin=<p[^>]*>,end=</p>,slowmatch=true"


@pytest.mark.parametrize("size", [MIB, 17 * MIB, 40 * MIB])
def test_a_very_long_mark_is_not_missed(size):
    xml = b'<r><p a="%b">one</p><p>two</p></r>' % (b"x" * size)
    write("data.xml.gz", gzip.compress(xml, 1))

    output, _ = streamed("-input", "data.xml.gz", "-inputreader", SLOW_READER, "-mapper", "tr -d x")

    assert output == b'<p a="">one</p>\t\n<p>two</p>\t\n'


def test_a_mark_past_the_size_limit_of_a_record_is_an_error():
    write("data.xml.gz", gzip.compress(b'<r><p a="') + gzip.compress(b"x" * MIB) * 260)
    words = "-input", "data.xml.gz", "-inputreader", SLOW_READER, "-mapper", "cat"

    _, log = streamed(*words, status=1)

    assert "data.xml.gz" in log and "no begin mark is complete within the limit of 256 MiB" in log


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_streaming_reads_a_pipe(pack):
    output, _ = streamed("-input", "/dev/stdin", "-mapper", "cat", stdin=pack(LINES))
    assert output == LINES.replace(b"\n", b"\t\n")


def test_streaming_reads_xml_from_a_pipe():
    reader = "StreamXmlRecordReader,begin=<p>,end=</p>"
    output, _ = streamed(
        "-input", "/dev/stdin", "-inputreader", reader, "-mapper", "cat", stdin=XML.encode()
    )
    assert sorted(output.split()) == ELEMENTS.split()


OVERLAPPING = [("||", "a||b|||c||||d"), ("aba", "xababayabaabaz"), ("--", "a---b--c")]
each_overlap = pytest.mark.parametrize(("delimiter", "text"), OVERLAPPING)


def records_in(text, delimiter):
    *records, last = text.split(delimiter)
    return [*records, last] if last else records


@each_overlap
def test_a_delimiter_that_overlaps_itself_adds_no_record(delimiter, text):
    for ending in "", delimiter[0], delimiter, delimiter + delimiter[0], delimiter * 2:
        data = (text + ending).encode()
        want = "".join(f"{record}\n" for record in records_in(text + ending, delimiter))
        for inputs in write("data", data), data:
            for split_size in "auto", 3:
                done = ran(inputs, record_delimiter=delimiter, split_size=split_size, reducers=0)
                assert done.output.decode() == want


@each_overlap
@pytest.mark.parametrize("maps", [1, 9])
def test_nor_does_it_in_streaming(delimiter, text, maps):
    texts = [text + ending for ending in ("", delimiter[0], delimiter, delimiter + delimiter[0])]
    for number, each in enumerate(texts):
        write(f"in/{number}", each)

    output, _ = streamed(
        *("-D", f"textinputformat.record.delimiter={delimiter}"),
        *("-D", f"mapreduce.job.maps={maps}"),
        *("-input", "in", "-mapper", "cat"),
    )

    want = [f"{record}\t" for each in texts for record in records_in(each, delimiter)]
    assert sorted(output.decode().splitlines()) == sorted(want)
