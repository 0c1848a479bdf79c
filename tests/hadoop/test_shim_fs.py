"""`hadoop fs` through the shim: Hadoop's output and statuses, and what must never be lost."""

import getpass
import gzip
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import aiomr, entries, write

HOME = """it's a "{sh,im}" [1]*"""
ROOT = Path(HOME, "aiomr-hdfs")


@pytest.fixture(autouse=True)
def shim(here):
    aiomr("shim", HOME)
    write(ROOT / "d/a", "one\n")
    write(ROOT / "d/b", "x" * 1536)
    write(ROOT / "d/sub/_c", "")
    write("local/precious", "keep")


def hadoop(command, status=0, stdin="", **options):
    argv = [f"{HOME}/bin/hadoop", *shlex.split(command)]
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    assert "aiomr-hdfs" not in done.stdout + done.stderr
    return done.stdout + done.stderr


def fs(command, status=0, **options):
    return hadoop(f"fs {command}", status, **options)


def test_listings_have_hadoops_shapes():
    when = r"\d{4}-\d\d-\d\d \d\d:\d\d"
    assert re.fullmatch(
        rf"Found 3 items\n-\S{{9}}   1 \S+ \S+ +4 {when} /d/a\n.* 1.5 K {when} /d/b\n"
        rf"d\S{{9}}   - \S+ \S+ +0 {when} /d/sub\n",
        fs("-ls -h /d/"),
    )
    assert fs("-lsr -C hdfs://nn:9000/d/s*") == "hdfs://nn:9000/d/sub/_c\n"
    assert fs("-D a=b -Dc=d -ls -C -d /{d,e} /d/[ab] ../../d") == "/d\n/d/a\n/d/b\n../../d\n"
    assert fs("-ls /no", 1) == "ls: `/no': No such file or directory\n"
    assert fs("-du /d") == "4     4     /d/a\n1536  1536  /d/b\n0     0     /d/sub\n"
    assert fs("-du -s -h /d") == "1.5 K  1.5 K  /d\n"
    assert fs("-count /d") == f"{2:12} {3:12} {1540:18} /d\n"
    assert fs("-stat '%n %b %F' /d/a /d") == "a 4 regular file\nd 0 directory\n"


def test_test_answers_by_status_alone():
    for flag, yes, no in ("e", "d", "no"), ("d", "d", "d/a"), ("f", "d/a", "d"):
        assert fs(f"-test -{flag} /{yes}") == fs(f"-test -{flag} /{no}", 1) == ""
    assert fs("-test -s /d/a") == fs("-test -z /d/a", 1) == ""


def test_reading():
    write(ROOT / "z.gz", gzip.compress(b"zipped\n"))
    write(ROOT / "cut.gz", gzip.compress(b"zipped\n")[:-3])
    write(ROOT / "long", "a" * 1024 + "b" * 2**21)
    assert fs("-text /z.gz /d/a") == "zipped\none\n"
    assert "truncated" in fs("-text /cut.gz", 1)
    assert fs("-cat /d/sub /d/a", 1) == "one\ncat: `/d/sub': Is a directory\n"
    assert fs("-head /long") + fs("-tail /long") == "a" * 1024 + "b" * 1024
    script = ["sh", "-c", '"$0" fs -cat /long | head -c 1', f"{HOME}/bin/hadoop"]
    assert subprocess.check_output(script, stderr=subprocess.STDOUT) == b"a"
    sequence = "org.apache.hadoop.mapred.SequenceFileOutputFormat"
    hadoop(f"streaming -input /d/a -output /s -mapper cat -outputformat {sequence}")
    assert fs("-text /s/part-*") == "one\t\n"


def test_copying_and_moving():
    fs("-put - note", stdin="1")
    assert "File exists" in fs("-put local/precious note", 1)
    fs("-appendToFile - note", stdin="2")
    assert (ROOT / "user" / getpass.getuser() / "note").read_text() == "12"
    fs("-put -f local/precious note")
    fs("-put local /d")
    assert "No such file" in fs("-put local /no/such", 1) + fs("-mkdir /no/such", 1)
    assert "File exists" in fs("-mkdir /d", 1)
    assert "subdirectory of itself" in fs("-cp /d /d/sub", 1)
    fs("-cp /d/local /e")
    fs("-mv note /e")
    assert "File exists" in fs("-mv /d/a /e/note", 1)
    assert "zero-length" in fs("-touchz /e/empty /e/note", 1)
    fs("-get /e got")
    assert entries("got") == ["empty", "note", "precious"]
    fs("-getmerge -nl /e merged")
    assert Path("merged").read_text() == "\nkeep\nkeep\n"


@pytest.mark.parametrize("command", ["-mv /d/a", "-cp /d/a", "-put local/precious"])
def test_a_glob_in_a_target_must_match_once(command):
    assert "Too many matches" in fs(f"{command} /d/*", 1)
    assert "No such file" in fs(f"{command} /d/z*", 1)
    fs(f"{command} /d/s*")
    assert len(entries(ROOT / "d/sub")) == 2 and {*entries(ROOT / "d")} <= {"a", "b", "sub"}


def test_commands_that_make_paths_expand_globs_and_escapes():
    fs("-appendToFile - /?/a", stdin="two")
    assert (ROOT / "d/a").read_text() == "one\ntwo"
    assert fs("-touchz /d/sub/* /d/z* '/d/sub/\\*'", 1) == (
        "touchz: `/d/z*': No such file or directory\n"
    )
    fs("-mkdir -p /d/s*")
    assert entries(ROOT / "d") == ["a", "b", "sub"] and entries(ROOT / "d/sub") == ["*", "_c"]


def test_stdin_makes_its_parents_and_a_forced_move_replaces_a_file():
    fs("-put - /new/dir/f", stdin="1")
    assert "File exists" in fs("-moveFromLocal local/precious /new/dir/f", 1)
    fs("-moveFromLocal -f local/precious /new/dir/f")
    assert (ROOT / "new/dir/f").read_text() == "keep" and entries("local") == []


def test_a_missing_source_does_not_turn_the_other_moves_into_copies():
    fs("-mkdir /moved")
    assert "absent" in fs("-moveFromLocal absent local/precious /moved", 1)
    assert (ROOT / "moved/precious").read_text() == "keep" and entries("local") == []


def test_times_and_modes_are_set_kept_and_listed():
    (ROOT / "d/a").chmod(0o751)
    fs("-touch -c -t 20010203:040506 /d/a /d/absent")
    fs("-cp -ptop /d/a /both")
    fs("-cp -pt /d/a /time")
    old, both, time = ((ROOT / name).stat() for name in ("d/a", "both", "time"))
    assert old.st_mtime == both.st_mtime == time.st_mtime
    assert old.st_mode == both.st_mode != time.st_mode
    fs("-touch -a -t 20370101:000000 /d/a")
    assert re.match(r"Found 3 items\n.* 2037-01-01 00:00 /d/a\n", fs("-ls -u -t /d"))
    write(ROOT / "d/\a", "")
    assert re.search(r" /d/\?\n.* 2001-02-03 04:05 /d/a\n", fs("-ls -q /d"))
    assert "yyyyMMdd" in fs("-touch -t soon /d/a", 255)


def test_removing():
    assert "Is a directory" in fs("-rm /d", 1)
    assert "not empty" in fs("-rmdir /d", 1)
    assert fs("-rm -f /no") == ""
    for root in "/", "hdfs://host", "/d/..", "/..", "../../..", "/{..,x}", "''":
        fs(f"-rm -r -skipTrash {root}", 1)
    assert "move the root" in fs("-fs local -rm -r .", 1)
    assert fs("-rm -R /*") == "Deleted /d\n"
    assert entries(ROOT) == []


@pytest.mark.parametrize(
    "command",
    [
        "fs -cat /d/link/precious",
        "fs -cat /d/*/prec*",
        "fs -rm -r /d/l*/*",
        "fs -ls /d/link",
        "fs -put - /d/link/new",
        "fs -mkdir -p /d/link/new/er",
        "fs -mv /d/a /d/link",
        "fs -cp /d /e",
        "fs -getmerge /d merged",
        "streaming -input /d/link -output /out",
        "streaming -input /d -output /out -D mapred.input.dir.recursive=true",
        "streaming -input /d/*/precious -output /out",
        "streaming -input /d/a -output /d/link/out",
        "streaming -input /d/a -output /out -cacheFile /d/link/precious#p",
    ],
)
def test_no_link_leads_out(command, here):
    (ROOT / "d/link").symlink_to(here / "local")
    assert "leads out" in hadoop(command, 1)
    assert entries("local") == ["precious"]
    assert not list(ROOT.glob("e/link/*"))


def test_links_are_neither_walked_nor_brought_in(here):
    (ROOT / "d/link").symlink_to(here / "local")
    assert "precious" not in fs("-ls -R /")
    fs("-rm -r /d")
    os.symlink("precious", "local/alias")
    os.symlink(".", "local/loop")
    assert "symbolic links" in fs("-put local /in", 1)
    assert [path.is_symlink() for path in (ROOT / "in").iterdir()] == [False, False]
    assert Path("local/precious").read_text() == "keep"


def test_a_folder_named_like_a_scheme_is_only_a_folder(here):
    assert "No such file" in fs(f"-rm ./file:{here}/local/precious", 1)
    assert "No such file" in fs("-ls file:", 1)


def test_a_jobs_paths_stay_inside():
    assert "leads out" in hadoop("streaming -input ../../../bin -output /out", 1)
    assert "braces" in hadoop("streaming -input /{..,d}/bin -output /out", 1)
    assert "leads out" in hadoop("streaming -input /d/a -output /../out", 1)
    assert "root" in hadoop("streaming -input /d/a -output / --overwrite", 1)


@pytest.mark.parametrize("way", ["uri", "config", "standalone"])
def test_a_local_folder_is_only_renamed(way, here):
    os.mkdir("conf")
    aiomr("shim", HOME, *["--standalone"] * (way == "standalone"))
    start, path = "--config conf" * (way == "config"), f"file://{here}/" * (way == "uri") + "local"
    assert "trash" in hadoop(f"{start} fs -rm -r -skipTrash {path}")
    assert [path.read_text() for path in here.glob(".trash-local-*/precious")] == ["keep"]
    assert not Path("local").exists()


def test_nothing_replaces_a_local_folder(here):
    write(ROOT / "local", "a file")
    assert "Is a directory" in fs("-get -f /local .", 1) + fs(f"-cp -f /local file://{here}", 1)
    fs("-getmerge /d local", 1)
    job = f"streaming -input /d/a -output file://{here}/out --overwrite"
    hadoop(job)
    assert "outside the shim's root" in hadoop(job, 1)
    assert "trash" in fs("-moveFromLocal local /moved")
    assert [path.read_text() for path in here.glob(".trash-*/precious")] == ["keep"]


def test_the_rest_is_harmless_or_refused_by_name():
    assert hadoop("version").startswith("Hadoop 3.")
    assert "no effect" in hadoop("dfs -chmod -R 777 /d")
    assert hadoop("dfsadmin -safemode leave") == "Safe mode is OFF\n"
    assert "wordcount.jar" in hadoop("jar streaming/wordcount.jar Main", 1)
    assert "distcp" in hadoop("distcp a b", 1)
    assert "-setfacl" in fs("-setfacl /d", 255)
    assert "Illegal option -rf" in fs("-rm -rf /d", 255)
    write("real/bin/hdfs", "Hadoop's own")
    assert "not a shim's" in aiomr("shim", "real", status=1).stderr


def test_fs_loads_neither_asyncio_nor_the_engine():
    imports = fs("-cat /d/a", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    assert "aiostream_mr.hadoop.shim.fs" in imports
    assert not re.search(r"asyncio|aiostream_mr\.engine", imports)
