"""What is judged from a sample, for the kinds of file that people bring."""

import json
import random
import threading
from collections import Counter
from itertools import accumulate

import pytest

from aiostream_mr.input.cutting.tables import header_bytes
from aiostream_mr.input.finding import find_inputs
from aiostream_mr.input.headers import Headers
from aiostream_mr.input.options import ReadOptions
from aiostream_mr.input.planning import Planning
from aiostream_mr.input.sizes import Sizing
from aiostream_mr.input.splits import Planner

FILE_BYTES = 400_000
WORDS = (
    "the of and a to in is was he for it with as his on be at by had not are but from or have an "
    "they which one you were her all she there would their we him been has when who will more"
)
CITIES = ["Paris", "Oslo", "Lima", "Cairo", "New York"]


def words(r, count):
    return " ".join(r.choices(WORDS.split(), k=count))


def name(r):
    return "".join(r.choices("abcdefghijklmnop", k=r.randint(3, 9)))


def bases(r, count):
    return "".join(r.choices("ACGT", k=count))


def stamp(i):
    return f"2026-03-{1 + i // 9000:02} 10:{i // 60 % 60:02}:{i % 60:02}"


def trace(r):
    frames = "".join(f"\tat a.B.c(B.java:{r.randrange(99)})\n" for _ in range(r.randint(5, 30)))
    return f"java.lang.Error: {words(r, 3)}\n{frames}Caused by: x\n{frames}"


def paragraph(r):
    return "".join(words(r, 11).capitalize() + "\n" for _ in range(r.randint(2, 9))) + "\n"


def note(r):
    return '"' + "\n".join(f'{r.randrange(9)},a ""b"",c' for _ in range(r.randint(2, 9))) + '"'


RECORDS = {
    "numbers": lambda r, i: f"{i}\n",
    "word list": lambda r, i: name(r) + "\n",
    "sentences": lambda r, i: words(r, r.randint(3, 15)) + "\n",
    "numbered words": lambda r, i: f"w{i} and then v{i % 31} went by\n",
    "key and count": lambda r, i: f"{name(r)}\t{r.randrange(999)}\n",
    "categories": lambda r, i: f"{r.choice(CITIES)},{name(r)},{r.random():.3f}\n",
    "blank-separated": lambda r, i: f"k{i % 7} {r.randrange(-50, 50)} {name(r)}\n",
    "with gaps": lambda r, i: f"{i}\t{'NA' if i % 5 == 0 else i % 97}\t{name(r)}\n",
    "dates": lambda r, i: f"{stamp(i)};{r.randrange(99)},5;{r.choice(CITIES)}\n",
    "addresses": lambda r, i: f"https://example.org/{name(r)}/{name(r)}\n",
    "triples": lambda r, i: f"<http://a.org/{i}> <http://a.org/p> <http://a.org/{name(r)}> .\n",
    "JSON lines": lambda r, i: json.dumps({"id": i, "t": [words(r, 3), "{"]}) + "\n",
    "JSON arrays": lambda r, i: json.dumps([i, name(r)]) + "\n",
    "XML lines": lambda r, i: f'<row id="{i}"><a>{name(r)}</a></row>\n',
    "access log": lambda r, i: f'10.0.{i % 250}.1 - - [01/Mar/2026] "GET /{name(r)}" 200 "a, b"\n',
    "traces": lambda r, i: f"{stamp(i)},123 INFO {words(r, 4)}\n" + trace(r) * (i % 3 == 1),
    "late traces": lambda r, i: f"{stamp(i)},123 INFO {words(r, 4)}\n" + trace(r) * (i > 2000),
    "bracketed": lambda r, i: f"[{stamp(i)}] {words(r, 3)} {{\n" + "  a: 1\n\nb\n" * 9 + "}\n",
    "levels": lambda r, i: f"{r.choice(['INFO', 'WARN'])} {words(r, 3)}\n" + trace(r) * (i % 2),
    "syslog": lambda r, i: f"{'Mar' if i < 90 else 'Apr'}  1 10:00:01 h p: x\n" + trace(r),
    "epochs": lambda r, i: f"{1700000000 + i}.5 {words(r, 3)}\n" + trace(r) * (i % 2),
    "prose": lambda r, i: paragraph(r),
    "stanzas": lambda r, i: f"Package: {name(r)}\nSize: {i}\nDepends: a, b\n more\n\n",
    "subtitles": lambda r, i: f"{i + 1}\n00:00:01,000 --> 00:00:02,000\n{words(r, 5)}\n\n",
    "tagged words": lambda r, i: "".join(f"{name(r)} NN O\n" for _ in range(12)) + "\n",
    "CoNLL-U": lambda r, i: f"# id = {i}\n# text = a\n" + f"1\t{name(r)}\tNN\n" * 9 + "\n",
    "FASTA": lambda r, i: f">s{i} x\n" + f"{bases(r, 60)}\n" * r.randint(1, 40),
    "long FASTA": lambda r, i: f">chr{i}\n" + f"{bases(r, 60)}\n" * 1500,
    "FASTQ": lambda r, i: f"@r{i}\n{bases(r, 30)}\n+\n{r.choice('@+F') * 30}\n",
    "long reads": lambda r, i: f"@r{i} a=1\n{bases(r, 40_000)}\n+r{i}\n{'@' * 40_000}\n",
    "mates": lambda r, i: "".join(f"@r{i}/{m}\n{bases(r, 30)}\n+\n{'F' * 30}\n" for m in (1, 2)),
    "GenBank": lambda r, i: f"LOCUS       X{i}\nORIGIN\n" + "   1 acgt acgt\n" * 40 + "//\n",
    "long GenBank": lambda r, i: f"LOCUS       X{i}\nORIGIN\n" + "   1 acgt acgt\n" * 6000 + "//\n",
    "UniProt": lambda r, i: f"ID   P{i}\nAC   Q{i};\n" + f"CC   {words(r, 5)}\n" * 9 + "//\n",
    "molecules": lambda r, i: f"{name(r)}\n  x\n\n" + " 0.1 0.2 C\n" * 20 + "> <a>\n1\n\n$$$$\n",
    "mbox": lambda r, i: f"From a@b Mon Mar  1 10:00:00 2026\nTo: c\n\n{paragraph(r) * 6}",
    "git log": lambda r, i: f"commit {r.getrandbits(160):040x}\nAuthor: a\n\n    {words(r, 5)}\n\n",
    "chess": lambda r, i: f'[Event "{i}"]\n[White "a"]\n[Black "b"]\n\n1. e4 e5\n2. d4\n\n',
    "cards": lambda r, i: f"BEGIN:VCARD\nFN:{name(r)}\nTEL:{i}\nEND:VCARD\n",
    "citations": lambda r, i: f"TY  - JOUR\nTI  - {words(r, 5)}\nPY  - 2001\nER  - \n",
    "sections": lambda r, i: f"[{name(r)}]\na = {i}\nb = 2\nc = 3\n",
    "ruled": lambda r, i: f"=== case {i}\n{words(r, 4)}\n{words(r, 6)}\n",
    "fortunes": lambda r, i: f"{words(r, 5)}\n{words(r, 7)}\n{words(r, 2)}\n%\n",
    "quoted newlines": lambda r, i: f"{i},{note(r)},t\n",
    "quoted first": lambda r, i: f"{note(r)};{i}\n",
    "quoted with tabs": lambda r, i: f"{i}\t{note(r)}\n",
    "ragged and quoted": lambda r, i: f"{i},{note(r)}" + ",x" * (i % 4) + "\n",
    "late quotes": lambda r, i: f"{i},{note(r) if i > 9000 else name(r)},t\n",
    "spaced quotes": lambda r, i: f"{i}, {note(r)}, t\n",
    "lines of blanks": lambda r, i: f"{words(r, 9)}\n \n{words(r, 9)}\n\n",
    "inch marks": lambda r, i: f'{i},5" disk,{note(r)}\n',
}
HEADERS = {
    "names": ("id\tcity\tprice\n", lambda r, i: f"{i}\t{r.choice(CITIES)}\t{i}.5\n"),
    "numbered names": ("s1,s2,s3\n", lambda r, i: f"{i},{i % 7},{i % 9}\n"),
    "years": ("country,2019,2020\n", lambda r, i: f"{name(r)},{1000 + i % 999},{2000 + i % 99}\n"),
    "numbered by pandas": ("0,1,2\n", lambda r, i: f"{i % 7},{i % 9 + 3},{i}\n"),
    "only words": ("word,gloss\n", lambda r, i: f"{name(r)},{name(r)}\n"),
    "words and categories": ("name|city\n", lambda r, i: f"{name(r)}|{r.choice(CITIES)}\n"),
    "words with numbers": ("user;team\n", lambda r, i: f"user{i};team{i % 7}\n"),
    "one column": ("id\n", lambda r, i: f"{i}\n"),
    "one column of mail": ("email\n", lambda r, i: f"{name(r)}@example.org\n"),
    "aligned": ("  PID TTY      CMD\n", lambda r, i: f"{i:5} pts/0    {words(r, 1 + i % 4)}\n"),
    "blank-separated": ("x y z\n", lambda r, i: f"{i} {i % 7} {r.random():.2f}\n"),
    "quoted": ('"a, b","c\nd"\n', lambda r, i: f'"{name(r)}","{i}"\n'),
    "unnamed index": (",a,b\n", lambda r, i: f"{i},{name(r)},{i % 7}\n"),
    "from R": ("a\tb\n", lambda r, i: f"g{i}\t{i % 9}\t{i % 7}\n"),
    "counts": ("9000 3\n", lambda r, i: f"{name(r)} 0.{i} 0.2 0.3\n"),
    "title": ("Sales report\n\nid,sum\n", lambda r, i: f"{i},{i % 77}\n"),
    "padded title": ("Sales 2026,,\n,,\nid,shop,sum\n", lambda r, i: f"{i},{name(r)},{i % 77}\n"),
    "title with a comma": ("Sales, 2026\nid,shop,sum\n", lambda r, i: f"{i},{name(r)},{i % 77}\n"),
    "two rows": ("Shop,,Sales\nid,name,sum\n", lambda r, i: f"{i},{name(r)},{i % 77}\n"),
    "two titles": ("Sales\nMade: 2026\n\nid\tsum\n", lambda r, i: f"{i}\t{i % 77}\n"),
    "empty rows": ("\n\nid,sum\n", lambda r, i: f"{i},{i % 77}\n"),
    "Excel's hint": ("sep=;\nid;sum\n", lambda r, i: f"{i};{i % 77},5\n"),
    "comments and names": ("# made by x\n#\nid,sum\n", lambda r, i: f"{i},{i % 77}\n"),
    "comments and words": ("# made by x\nname,city\n", lambda r, i: f"{name(r)},{CITIES[i % 5]}\n"),
    "comments alone": ("# edges\n# of a graph\n", lambda r, i: f"{i} {i % 77}\n"),
    "VCF": ("##a=1\n" * 20_000 + "#CHROM\tPOS\tID\n", lambda r, i: f"chrX\t{i}\t.\n"),
    "SAM": ("@HD\tVN:1.6\n@SQ\tSN:c\tLN:9\n", lambda r, i: f"r{i}\t0\t*\t{bases(r, 9)}\n"),
    "ARFF": ("% x\n@relation r\n\n@attribute a real\n@data\n", lambda r, i: f"{i},1.5,yes\n"),
    "underlined": ("| a | b |\n|---|---|\n", lambda r, i: f"| {i} | {name(r)} |\n"),
    "repeated": ("id,sum\n", lambda r, i: f"{i},{i % 77}\n" + "id,sum\n" * (i % 50 == 49)),
    "JSON arrays": ('["id", "name"]\n', lambda r, i: json.dumps([i, name(r)]) + "\n"),
}
DOCUMENTS = {
    "JSON": ("[\n", lambda r, i: json.dumps({"a": i}) + ",\n"),
    "GeoJSON": ('{"type": "x", "features": [\n', lambda r, i: json.dumps({"a": i}) + ",\n"),
    "from pandas": ('[{"a": 0},\n', lambda r, i: json.dumps({"a": i}) + ",\n"),
    "XML": ('<?xml version="1.0"?>\n<r>\n', lambda r, i: f"<a>{i}</a>\n"),
    "bare XML": ('\n<r xmlns="u">\n', lambda r, i: f"<a>{i}</a>\n"),
    "HTML": ("<!DOCTYPE html><html>\n", lambda r, i: f"<p>{i}</p>\n"),
    "YAML": ("items:\n", lambda r, i: f"  - id: {i}\n    a: b\n"),
    "graph": ("digraph G {\n", lambda r, i: f"n{i} -> n{i + 1};\n"),
    "Lisp": ("(data\n", lambda r, i: f" (n {i})\n"),
    "wrapped FASTQ": ("", lambda r, i: f"@r{i}\n{bases(r, 9)}\n{bases(r, 9)}\n+\nFFFF\nFFFF\n"),
    "escaped quotes": ("", lambda r, i: f'{i},"a \\"b\\", c\n{i},d",e\n'),
    "WARC": ("", lambda r, i: "WARC/1.0\r\nContent-Length: 3\r\n\r\na\r\n\r\n\r\n"),
}


def records_of(make, line_end="\n"):
    r, records, size = random.Random(5), [], 0
    while size < FILE_BYTES:
        records.append(make(r, len(records)).replace("\n", line_end).encode())
        size += len(records[-1])
    return records


def starts_in(folder, data, split_bytes=30_011):
    """Plan as for a large file with no flags, but at a small size."""
    (folder / "in").write_bytes(data)
    planning = Planning(2, threading.Event(), print, Counter(), str)
    (file,) = find_inputs(["in"], str(folder))
    plan = Planner(Sizing(split_bytes), Headers(), planning).plan([(file, ReadOptions())])
    return [split.pieces[0].start for split in plan]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("kind", RECORDS)
def test_a_file_is_cut_but_only_between_its_records(tmp_path, kind, line_end):
    records = records_of(RECORDS[kind], line_end)
    starts = starts_in(tmp_path, b"".join(records))
    assert len(starts) > 2
    assert set(starts) <= set(accumulate(map(len, records), initial=0))


@pytest.mark.parametrize("kind", [*HEADERS, *(f"document: {kind}" for kind in DOCUMENTS)])
def test_a_header_or_a_document_keeps_a_file_whole(tmp_path, kind):
    top, make = HEADERS.get(kind) or DOCUMENTS[kind.removeprefix("document: ")]
    assert starts_in(tmp_path, top.encode() + b"".join(records_of(make))) == [0]


@pytest.mark.parametrize("rows", [1, 3, 2000])
@pytest.mark.parametrize("kind", HEADERS)
def test_the_header_is_all_that_lies_above_the_first_record(kind, rows):
    top, make = HEADERS[kind]
    sample = top.encode() + b"".join(records_of(make)[:rows])
    assert sample[: header_bytes(sample, None, False)] == top.encode()
