"""A zip or a tar is read as a folder of its members, and a damaged file is never read in part."""

import gzip
import os
import random
import stat
import tarfile
import zipfile

import pytest
from input_support import PACKERS, numbered, piped, ran, shell, streamed, tar_of, zip_of
from support import aiomr, entries, write

from aiostream_mr import InputError

pytestmark = pytest.mark.usefixtures("here")

MEMBERS = {"a.txt": b"a1\r\na2", "empty": b"", "deep/b.txt": numbered(900)}
LINES = b"a1\na2\n" + numbered(900)
ARCHIVES = {
    "in.zip": zip_of,
    "in.tar": tar_of,
    "in.tar.gz": lambda members: gzip.compress(tar_of(members)),
}
each_archive = pytest.mark.parametrize("name", ARCHIVES)
NOISE = random.Random(1).randbytes(40_000).hex("\n", 20).encode() + b"\n"


def archive(name, members):
    return write(name, ARCHIVES[name](members))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


@each_archive
def test_an_archive_is_read_under_any_name_and_from_stdin(name):
    data = archive(name, MEMBERS).read_bytes()

    assert ran(name).output == LINES
    assert aiomr("run", stdin=data).stdout == LINES
    assert entries() == [name, "out"]


@each_archive
@pytest.mark.parametrize("new_name", ["download", "backup.1", "export.txt", "export.csv.gz"])
def test_an_archive_under_another_name_is_read_or_refused(name, new_name):
    archive(name, MEMBERS).rename(new_name)
    try:
        assert ran(new_name).output == LINES
    except InputError as error:
        assert error.path == new_name and "in its name" in error.problem


@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_each_method_of_zip_is_read(method):
    assert ran(write("in.zip", zip_of(MEMBERS, method))).output == LINES


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_each_format_of_tar_is_read_with_long_names(format):
    members = {f"{'é' * 60}/{name}": content for name, content in MEMBERS.items()}
    assert ran(write("in.tar", tar_of(members, format))).output == LINES


@pytest.mark.parametrize("codec", ["gzip", "bzip2", "xz", "zstd", "lz4"])
def test_what_tar_itself_makes_is_read_in_any_codec(codec):
    for name, content in MEMBERS.items():
        write(f"top/{name}", content)
    assert ran(write(f"in.tar.{codec}", shell(f"tar cf - -C top . | {codec}"))).output == LINES


def test_tars_that_were_joined_are_read_to_the_end():
    assert ran(write("in.tar", tar_of({"a": b"a\n"}) + tar_of({"b": b"b\n"}))).output == b"a\nb\n"


@each_archive
def test_members_may_be_compressed_or_be_archives(name):
    members = {f"{codec}.dat": pack(b"%b\n" % codec.encode()) for codec, pack in PACKERS.items()}
    members |= {inner: pack({"x.gz": gzip.compress(b"x\n")}) for inner, pack in ARCHIVES.items()}

    assert ran(archive(name, members)).output.decode().split() == sorted([*PACKERS, *"xxx"])


def test_archives_cannot_nest_without_end():
    data = b"a\n"
    for _ in range(6):
        data = tar_of({"in.tar": data})
    with pytest.raises(InputError, match="inside more than 4 archives"):
        ran(write("in.tar", data))


@each_archive
def test_litter_is_skipped(name):
    litter = "__MACOSX/._a", "._a", "d/.DS_Store", "d/Thumbs.db", "_SUCCESS", "_temporary/0/part-0"
    members = {"./a": b"a\n", "d/_notes": b"b\n", **dict.fromkeys(litter, b"litter\n")}

    assert ran(archive(name, members)).output == b"a\nb\n"


@each_archive
def test_an_archive_with_nothing_to_read_is_an_error(name):
    for members in {}, {".DS_Store": b"litter\n"}:
        with pytest.raises(InputError, match="no file to read"):
            ran(archive(name, members))


@pytest.mark.parametrize("name", ["in.zip", "in.tar"])
def test_a_symbolic_link_is_left_out_with_a_notice(name):
    write("a", "a\n")
    os.symlink("a", "link")
    shell("tar cf in.tar a link")
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    archive("in.zip", {"a": b"a\n", link: b"a"})

    done = ran(name)

    assert done.output == b"a\n"
    assert done.notices == [f"{name}/link is a symbolic link, so it is left out"]


def test_a_hard_link_is_not_read_as_empty():
    os.link(write("a", "a\n"), "b")
    shell("tar cf in.tar a b")
    with pytest.raises(InputError, match=r"in.tar/b: is a hard link.*--hard-dereference"):
        ran("in.tar")


def test_an_encrypted_member_is_refused():
    data = bytearray(zip_of({"a": b"a\n"}))
    data[data.index(b"PK\1\2") + 8] |= 1
    with pytest.raises(InputError, match=r"in.zip/a: is encrypted"):
        ran(write("in.zip", data))


@pytest.mark.parametrize(
    ("name", "part"), [("a.xlsx", "[Content_Types].xml"), ("a.ods", "META-INF/manifest.xml")]
)
def test_a_spreadsheet_is_refused_unless_it_is_wanted_raw(name, part):
    data = zip_of({part: b"<Types/>", "sheet1.xml": b"<row/>"})
    write(name, data)

    with pytest.raises(InputError, match=f"{name}: is a spreadsheet.*save it as CSV"):
        ran(name)
    with piped(data) as path, pytest.raises(InputError, match="is a spreadsheet"):
        ran(path)
    assert ran(name, input_format="raw", mapper="cksum").output == shell("cksum", data)


TWO = {"a": NOISE, "b": NOISE}
SECOND_HEADER = 512 + -(-len(NOISE) // 512) * 512
DAMAGED = {
    "short.zip": zip_of(TWO)[:-30],
    "flipped.zip": flipped(zip_of(TWO), 30_000),
    "stored.zip": flipped(zip_of(TWO, zipfile.ZIP_STORED), 30_000),
    "short-member.tar": tar_of(TWO)[:100_000],
    "short-header.tar": tar_of(TWO)[: SECOND_HEADER + 100],
    "between-members.tar": tar_of(TWO)[:SECOND_HEADER],
    "flipped-header.tar": flipped(tar_of(TWO), SECOND_HEADER),
    "short.tar.gz": gzip.compress(tar_of(TWO))[:-4],
    "checksum.tar.gz": flipped(gzip.compress(tar_of(TWO)), -6),
    "short-inside.tar": tar_of({"a": NOISE, "b.gz": gzip.compress(NOISE)[:-100]}),
    "short.gz": gzip.compress(NOISE)[:-100],
    "checksum.gz": flipped(gzip.compress(NOISE), -6),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_fails_the_job_and_names_the_file(name):
    with pytest.raises(InputError, match=name):
        ran(write(name, DAMAGED[name]))
    with piped(DAMAGED[name]) as path, pytest.raises(InputError, match=path):
        ran(path)
    assert entries() == [name]


@pytest.mark.parametrize("name", DAMAGED)
@pytest.mark.parametrize("split_size", ["auto", "16K"])
def test_a_bad_file_is_left_out_whole_and_named_and_counted(name, split_size):
    write("in/good", "good\n")
    write(f"in/{name}", DAMAGED[name])

    done = ran("in", skip_bad_files=1, split_size=split_size)

    # Each member of a zip that can be listed is a file of its own.
    kept = NOISE if name in ("flipped.zip", "stored.zip") else b""
    assert done.output.split() == sorted((kept + b"good\n").split())
    assert done.counters["aiomr"]["skipped files"] == 1
    assert [f"skipped the bad file in/{name}" in notice for notice in done.notices] == [True]


def test_one_bad_file_too_many_fails_the_job():
    write("in/1.zip", DAMAGED["short.zip"])
    write("in/2.gz", DAMAGED["short.gz"])

    with pytest.raises(InputError, match=r"2.gz.*--skip-bad-files 1 allows"):
        ran("in", skip_bad_files=1)
    assert ran("in", skip_bad_files=2).output == b""


def test_streaming_skips_bad_files_too():
    write("in/bad.gz", DAMAGED["short.gz"])
    write("in/good.gz", gzip.compress(b"good\t1\n"))

    assert "bad.gz" in streamed("-input", "in", "-mapper", "cat", status=1)[1]
    shell("rm -rf out")
    output, log = streamed("-input", "in", "-mapper", "cat", "--skip-bad-files", 1)

    assert output == b"good\t1\n"
    assert "bad.gz" in log and "skipped files=1" in log


@each_archive
def test_a_task_is_told_which_member_it_reads(name, here):
    mapper = 'echo "$mapreduce_map_input_file" $(cat)'

    done = ran(archive(name, {"./a": b"1\n", "d/b.gz": gzip.compress(b"2\n")}), mapper=mapper)

    top = f"file:{here}/{name}"
    assert done.output.decode() == f"{top}/a 1\n{top}/d/b.gz 2\n"


@each_archive
def test_a_large_member_is_cut_between_its_records(name):
    entry = b">name\n" + b"ACGT" * 15 + b"\nACGT\nACGT\n"
    archive(name, {"a.fa": entry * 900, "b.fa": entry * 700})

    done = ran(name, mapper="cat", reducers=0, split_size="16K")

    assert done.output == entry * 1600
    assert done.map_tasks > 4 and all(part.startswith(b">") for part in done.parts)


@each_archive
def test_each_member_has_its_own_header(name):
    archive(name, {"a": b"first\n" + numbered(500), "b": b"second\n" + numbered(700)})
    mapper = "awk 'NR == 1 { name = $0; next } { print name }'"

    done = ran(name, header=True, split_size=2000, mapper=mapper)

    assert done.output == b"first\n" * 500 + b"second\n" * 700
    assert done.map_tasks > 4


@each_archive
def test_a_sort_of_members_keeps_one_header(name):
    archive(name, {"a.csv": b"name,n\nb,20\n", "b.csv": b'name,n\n"a,z",3\n'})

    done = ran(name, header=True, input_format="csv", sort="-k2,2n")

    assert done.output == b'name,n\n"a,z",3\nb,20\n'


@each_archive
def test_small_members_can_share_a_task(name):
    archive(name, {f"{number:02}": b"%02d" % number for number in range(20)})

    apart, packed = ran(name, mapper="cat"), ran(name, mapper="cat", pack_files=True)

    assert apart.output == packed.output == b"".join(b"%02d\n" % number for number in range(20))
    assert apart.map_tasks == 20 and packed.map_tasks <= 3
