"""How records divide into fields: by a separator, by blanks, or as CSV."""

import csv
import io
import random
from itertools import groupby

import pytest
from input_support import BOM, piped, ran, shell
from support import aiomr, write

from aiostream_mr import InputError, RecordError

pytestmark = pytest.mark.usefixtures("here")

REDUCERS = """
def listed(key, values):
    yield repr((key, list(values)))
"""


@pytest.mark.parametrize(
    ("separator", "advice"),
    [(" ", "blank"), (",", ","), (";", "';'"), ("|", "'|'"), ("\x01", r"'\001'"), (":", ":")],
)
def test_a_field_that_no_record_has_is_an_error_with_the_cure(separator, advice):
    write("in", "ant 200\nbee 5\ndog 30\n".replace(" ", separator))

    failed = aiomr("run", "--input", "in", "--sort=-k2,2n", status=1)
    cured = aiomr("run", "--input", "in", "--sort=-k2,2n", "--separator", advice.strip("'"))

    assert f"try --separator {advice}" in failed.stderr and failed.stdout == b""
    assert cured.stdout.decode() == "bee 5\ndog 30\nant 200\n".replace(" ", separator)


@pytest.mark.parametrize(
    ("data", "settings", "problem"),
    [
        (b"a b\n", {"key_fields": 2}, "field 2.*blanks"),
        (b"a b\n", {"group_fields": 2, "key_fields": 2, "reducer": "cat"}, "field 2.*blanks"),
        (b"a\tb\n", {"sort": "-k1,1 -k3,3"}, "field 3.*fewer fields"),
        (b"a\tb\n", {"sort": "-k2,2", "separator": ","}, "field 2.*tabs"),
        (b"a\tb\n", {"sort": "-k2,2", "mapper": "tr '\\t' ,"}, "field 2.*commas"),
        (b"  a,b\n", {"sort": "-k2,2", "separator": "blank"}, "field 2.*commas"),
        (b"a\n", {"sort": "-k2,2"}, "field 2.*no other separator"),
    ],
)
def test_the_error_covers_every_way_to_name_a_field(data, settings, problem):
    with pytest.raises(RecordError, match=problem):
        ran(data, **settings)


def test_one_record_with_the_field_is_enough_in_any_split():
    done = ran(write("in", "b\n" * 500 + "a\t1\n"), sort="-k2,2", split_size=300)
    assert done.output == b"b\n" * 500 + b"a\t1\n" and done.map_tasks > 1


def test_no_records_lack_no_field():
    assert ran(write("in", ""), sort="-k2,2").output == b""
    assert ran(b"a b\n", sort="-k2,2", mapper="awk 0").output == b""


@pytest.mark.parametrize("seed", range(6))
def test_blank_is_the_rule_of_sort(seed):
    rng = random.Random(seed)
    pieces = [" ", " ", "  ", "\t", "a", "B", "b", "1", "20", "-3", ".5", ","]
    lines = ("".join(rng.choices(pieces, k=rng.randrange(12))) + "\n" for _ in range(400))
    data = write("in", "".join(lines)).read_bytes()

    def key():
        first = rng.randint(1, 3)
        last = rng.choice(["", f",{first}", f",{first}", f",{first + 1}"])
        return f"-k{first}{last}{rng.choice(['', '', 'n', 'r', 'nr', 'f', 'b'])}"

    for _ in range(6):
        order = " ".join(key() for _ in range(rng.randint(1, 2)))
        done = ran("in", separator="blank", sort=order, reducers=rng.randint(1, 3), split_size=999)
        assert done.output == shell(f"sort {order}", data), order


@pytest.mark.parametrize(
    ("spelling", "separator"),
    [
        *((r"\001", "\x01"), (r"\1", "\x01"), (r"\x01", "\x01"), (r"\u0001", "\x01")),
        *((r"\037", "\x1f"), (r"\0", "\0"), (r"\174\174", "||"), (r"\\", "\\"), (r"\u00a7", "§")),
    ],
)
def test_a_separator_may_be_escaped(spelling, separator):
    data = f"a{separator}10\nb{separator}9\n".encode()
    done = aiomr("run", "--separator", spelling, "--sort=-k2,2n", stdin=data)
    assert done.stdout.decode() == f"b{separator}9\na{separator}10\n"


@pytest.mark.parametrize("mark", [" ", ","])
@pytest.mark.parametrize(
    "settings",
    [{}, {"separator": ";"}, {"separator": "::"}, {"sort": "-k1,1r"}, {"sort": "-k1,1f"}],
    ids=str,
)
def test_lines_with_no_separator_meet_by_their_first_word(mark, settings):
    rng = random.Random(1)
    words = ["a", "ab", "a-b", "b", "key1", "key10", "key2", "é"]
    lines = [f"{rng.choice(words)}{mark}{rng.random()}\n" for _ in range(4000)]

    done = ran(
        write("in", "".join(lines)), reducer=f"cut -d'{mark}' -f1 | uniq", reducers=5, **settings
    )

    assert sorted(done.output.decode().split()) == sorted(words)
    assert sum(map(bool, done.parts)) > 1


def test_keys_that_share_a_first_word_are_still_shared_out():
    write("in", "".join(f"the {number}\t1\n" for number in range(4000)))
    assert all(ran("in", reducer="cat", reducers=4).parts)


def random_rows(rng, separator):
    """Return rows of (text, number, serial), each with the way that it is written."""
    pieces = ["a", "b", "B", " ", '"', "\n", separator, "é", "\v"]
    rows = []
    for serial in range(300):
        text = "".join(rng.choices(pieces, k=rng.randrange(4)))
        values, buffer = [text, str(rng.randint(-20, 20)), f"{serial * 7 % 300:03}"], io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator="\n")
        writer.writerow(values)
        rows.append(buffer.getvalue())
    return rows


ORDERS = {
    "-k1,1 -k3,3": lambda row: (row[0].encode(), row[2]),
    "-k2,2n -k3,3": lambda row: (int(row[1]), row[2]),
    "-k2,2nr -k1,1 -k3,3nr": lambda row: (-int(row[1]), row[0].encode(), -int(row[2])),
}


@pytest.mark.parametrize("separator", ",;|\t")
@pytest.mark.parametrize("order", ORDERS)
def test_csv_sorts_by_its_values_and_keeps_each_row_as_it_was(separator, order):
    rng = random.Random(separator + order)
    rows, header = random_rows(rng, separator), separator.join(["text", "n", "serial\n"])

    def rank(row):
        return ORDERS[order](next(csv.reader(io.StringIO(row), delimiter=separator)))

    data, want = (header + "".join(rows)).encode(), header + "".join(sorted(rows, key=rank))
    for saved in data, BOM + data.replace(b"\n", b"\r\n"):
        settings = {
            "header": True,
            "sort": order,
            "reducers": rng.randint(1, 4),
            "split_size": rng.randint(500, 1500),
        }
        from_file = ran(write("in.csv", saved), **settings)
        with piped(saved, 700) as path:
            from_pipe = ran(path, input_format="csv", **settings)

        assert from_file.output.decode() == from_pipe.output.decode() == want
        assert min(from_file.map_tasks, from_pipe.map_tasks) > 1


def test_csv_with_no_header_shows_its_separator_too():
    write("in.csv", 'b;10\n"a;z";9\nc;100\n')
    assert ran("in.csv", sort="-k2,2n").output == b'"a;z";9\nb;10\nc;100\n'


def test_csv_files_must_agree_on_their_separator():
    write("in/a.csv", "a,1\nb,2\n")
    write("in/b.csv", "a;1\nb;2\n")
    with pytest.raises(InputError, match=r"b.csv: has ';'.*a.csv has ','.*--separator"):
        ran("in", sort="-k2,2n")


def test_a_quote_that_is_never_closed_is_an_error_with_the_cure():
    write("in.csv", 'b,"2\na,1\n')

    with pytest.raises(RecordError, match=r"never closed.*--mapper cat"):
        ran("in.csv")
    assert ran("in.csv", mapper="cat").output == b'a,1\nb,"2\n'


def test_a_reducer_of_csv_gets_whole_rows_and_all_of_a_key():
    rows = random_rows(random.Random(5), ",")

    done = ran(write("in.csv", "".join(rows)), reducer="cat", reducers=4, split_size=900)

    tables = [list(csv.reader(io.StringIO(part.decode()))) for part in done.parts]
    keys = [key for table in tables for key, _ in groupby(row[0] for row in table)]
    assert sorted(row for table in tables for row in table) == sorted(csv.reader(rows))
    assert len(keys) == len(set(keys)) and sum(map(bool, tables)) > 1


@pytest.mark.parametrize(
    ("name", "data", "settings", "groups"),
    [
        (
            "in.csv",
            'k,v\n"a,b",1\nc,2\n"c","x\ny"\n"say ""hi""",4\n"a,b",5\n',
            {"separator": ",", "header": True},
            [("a,b", ["1", "5"]), ("c", ['"x\ny"', "2"]), ('say "hi"', ["4"])],
        ),
        (
            "in",
            'k;v\n"a;b";1\nc;2\n"a;b";3\n',
            {"input_format": "csv", "header": True},
            [("a;b", ["1", "3"]), ("c", ["2"])],
        ),
        (
            "in",
            "a 1\nb\t2 x\na   3\nc\n",
            {"separator": "blank"},
            [("a", ["  3", "1"]), ("b", ["2 x"]), ("c", [""])],
        ),
    ],
    ids=["csv by name", "csv by flag", "blank"],
)
def test_a_function_gets_the_groups_that_the_fields_make(name, data, settings, groups):
    write("reducers.py", REDUCERS)
    done = ran(write(name, data), reducer="py:reducers:listed", **settings)
    assert done.output.decode().splitlines() == list(map(repr, groups))


@pytest.mark.parametrize("flag", ["--mapper", "--combiner", "--reducer"])
def test_a_second_program_for_one_stage_is_an_error(flag):
    assert f"{flag} is given twice" in aiomr("run", flag, "cat", flag, "sort", status=2).stderr


@pytest.mark.parametrize(("end", "space"), [("\r", ""), ("\n", " ")])
def test_csv_from_an_old_mac_or_with_spaces_sorts_as_rows(here, end, space):
    rows = ["tree,height", 'Elm,"9"', '"Ash\nwhite",10', '"Oak, red",100']
    rows = [row.replace(',"', f',{space}"') for row in rows]
    write("t.csv", end.join([rows[0], *reversed(rows[1:])]))
    done = aiomr("run", "--input", "t.csv", "--header", "--sort=-k2,2n")
    assert done.stdout.decode() == "\n".join([*rows, ""])
