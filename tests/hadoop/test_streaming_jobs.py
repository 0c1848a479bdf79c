"""Whole jobs through Hadoop's flags: the records that programs see, and the bytes of the parts."""

import gzip
import shlex
import struct

import pytest
from support import aiomr, entries, parts, text, write

pytestmark = pytest.mark.usefixtures("here")
COMPARATOR = "-D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator"
TWO_FIELDS = "-D stream.num.map.output.key.fields=2"
OFFSETS = "-D stream.map.input.ignoreKey=false -mapper cat -reducer NONE"


def streaming(data, flags, name="in", **options):
    write(name, data)
    return aiomr("streaming", "-input", name, "-output", "out", *shlex.split(flags), **options)


JOBS = {
    "line ends": (
        b"\xef\xbb\xbfc\r\nb\ra\r\r\n\xff",
        "-mapper cat",
        b"\t\na\t\nb\t\nc\t\n\xff\t\n",
    ),
    "CR from a program": (b"bXa\n", r"""-mapper "tr X '\r'" """, b"a\t\nb\t\n"),
    "offsets": (b"\xef\xbb\xbfa\r\nb\rc", OFFSETS, b"0\ta\n6\tb\n8\tc\n"),
    "delimiter": (b"a\r||b", f"-D textinputformat.record.delimiter=|| {OFFSETS}", b"0\ta\n4\tb\n"),
    "separators": (
        b"b::1::x\na::2::y\n",
        f"-D stream.map.output.field.separator=:: {TWO_FIELDS} -mapper cat"
        " -D mapred.textoutputformat.separator=,",
        b"a::2,y\nb::1,x\n",
    ),
    "key-value input": (b"b\t1\na\n", "-inputformat KeyValueTextInputFormat", b"a\t\nb\t1\n"),
    "n lines": (
        b"1\n2\r3\n4\r\n5",
        "-inputformat NLineInputFormat -D mapred.line.input.format.linespermap=2 -mapper 'wc -l'",
        b"1\t\n2\t\n2\t\n",
    ),
    "xml": (
        b"<<p>b</p> <p>a</p>",
        "-inputreader StreamXmlRecordReader,begin=<p>,end=</p> -mapper cat",
        b"<p>a</p>\t\n<p>b</p>\t\n",
    ),
    "keys only": (b"a\tb\n", "-D stream.map.output=keyonlytext -mapper cat", b"a\tb\n"),
    "no (null) values": (
        b"a\n",
        "-D stream.map.output=keyonlytext -mapper cat -reducer cat",
        b"a\t\n",
    ),
    "typed bytes": (b"a\nb\n", "-io typedbytes -mapper cat -reducer cat", b"0\ta\n2\tb\n"),
    "aggregate": (b"LongValueSum:a\t2\n" * 3, "-mapper cat -reducer aggregate", b"a\t6\n"),
    "field selection": (
        b"a.b.c\n",
        "-mapper FieldSelectionMapReduce -D mapreduce.fieldsel.data.field.separator=."
        " -D mapreduce.fieldsel.map.output.key.value.fields.spec=2,0:1",
        b"c.a\tb\n",
    ),
    "identity mapper before a command": (b"b\na\n", "-reducer cat", b"0\tb\n2\ta\n"),
    "ties break by key, then value": (
        b"c\t1\tz\na\t01\ty\nc\t1\tx\nb\t2\tw\nd\ne\n",
        f"{COMPARATOR} -D mapred.text.key.comparator.options=-k2,2nr {TWO_FIELDS} -mapper cat",
        b"b\t2\tw\na\t01\ty\nc\t1\tx\nc\t1\tz\nd\t\ne\t\n",
    ),
    "a combiner keeps a key's fields": (
        b"a\t1\tz\na\t10\ty\n",
        f"{COMPARATOR} -D mapred.text.key.comparator.options=-k2,2nr {TWO_FIELDS} -mapper cat"
        " -combiner cat",
        b"a\t10\ty\na\t1\tz\n",
    ),
    "no line is too long": (
        b"long line\n",
        "-D mapreduce.input.linerecordreader.line.maxlength=3 -mapper cat",
        b"long line\t\n",
    ),
    "grep finds nothing": (b"a\n", "-mapper 'grep b'", b""),
    "programs stop reading": (b"a\n" * 900_000, "-mapper 'head -2' -reducer 'head -1'", b"a\t\n"),
    "a reducer with no records writes nothing": (b"", "-mapper cat -reducer 'wc -l'", b""),
}


@pytest.mark.parametrize("name", JOBS)
def test_the_part_holds_hadoops_bytes(name):
    data, flags, expected = JOBS[name]
    streaming(data, flags)
    assert parts() == [expected]


def test_a_combiner_that_changes_keys_is_partitioned_by_the_new_ones():
    streaming("x apple\ny a\n", "-mapper cat -combiner 'cut -c3-' -numReduceTasks 3")
    assert parts() == [b"apple\t\n", b"", b"a\t\n"]


def test_lazy_compressed_parts():
    flags = "-D mapred.output.compress=true -D mapred.output.compression.codec=GzipCodec"
    streaming(gzip.compress(b"a\n"), f"{flags} -mapper cat -numReduceTasks 3 -lazyOutput", "in.gz")
    assert entries("out") == ["_SUCCESS", "part-00002.gz"]
    assert gzip.decompress(*parts()) == b"a\t\n"


def test_a_sequence_file_that_one_job_writes_feeds_the_next():
    streaming("b\t1\na\t2\n", "-mapper cat -outputformat SequenceFileOutputFormat")
    assert parts()[0].startswith(b"SEQ\x06")
    aiomr("streaming", "-input", "out", "-output", "again", "-inputformat", "AutoInputFormat")
    assert parts("again") == [b"a\t2\nb\t1\n"]


def test_raw_bytes_that_end_inside_a_length_fail_the_job():
    write("pairs", struct.pack(">i1si1s", 1, b"k", 1, b"v") + b"\0\0")
    done = streaming("", "-D stream.map.output=rawbytes -mapper 'cat pairs'", status=1)
    assert "offset 10" in done.stderr


def test_each_line_is_read_once_and_counted_however_the_file_is_split():
    lines = [b"%d\t%s" % (n % 7, b"x" * (n % 300)) for n in range(4_000)]
    done = streaming(b"\r\n".join(lines), "-D mapred.map.tasks=9 -mapper cat -reducer cat")
    assert parts() == [text(sorted(lines))]
    for counter in (
        "Map input records=4000",
        "Reduce input groups=7",
        "Reduce output records=4000",
    ):
        assert f"\t\t{counter}\n" in done.stderr


def test_storage_secrets_stay_out_of_the_log():
    log = streaming("a\n", "-verbose -D fs.s3a.secret.key=hunter2 -mapper false", status=1).stderr
    assert "fs.s3a.secret.key=..." in log and "hunter2" not in log
