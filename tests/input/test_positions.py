import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aiostream_mr.input.cutting.position_rules import Positions
from aiostream_mr.input.cutting.positions import positions_in

FILES = {"conf": "a1\na2\n", "skip.awk": "# NR\nNR > 2\n", "skip.sed": "# 9q\n1d\n"}
LINES = [f"{'#' * (n % 5 == 0)}a{n}\t{n % 7} head NR\n" for n in range(1, 60)]

# Commands, one to a line, under the reach and period that they have.
CUTTABLE = {
    None: r"""
        grep head
        grep -v tail
        grep -e -n -e a1 --line-buffered
        grep -- -n
        cut -f1 # | head
        cat
        tail -n +1
        paste -
        sed s/1/2/
        sed 's/$/x/'
        sed '/^#/d'
        sed -e y/a/b/
        sed -E 's|a/(1)|;q|2; /1,2/!{s/\/n/N/g;}'
        sed 'h;s/a/b/;G'
        sed 's/[^/]$/[/'
        x=1; sed "s/$x/b/"
        awk '/NR/'
        awk '$4 ~ /NR|exit/ && !/a,b/ {print $1, $2 / 2, "NR"}'
        awk '{print "NR"}'
        awk '{print $NF}'
        awk '$NF != 1'
        awk -v NRows=1 '{SNR = NRows; print SNR} # NR'
        awk 'NR==FNR {seen[$1]; next} $1 in seen' conf -
        awk 'BEGIN {while ((getline x < "conf") > 0) n++} {print n}'
        awk '{"echo a" | getline x; print x} END {exit 0}'
        awk 'function f(a, b) {return a b} {print f($1, $2)}'
        awk -f missing.awk
        perl -lane 'print $F[0]'
        jq -R --arg a b '. + $a'
        while read line; do echo "$line"; done
        grep a | while IFS= read -r a || [ -n "$a" ]; do basename "$a" | head -c2; done
        while read a b; do x=$(rev <<<"$a" | tail -c2); head -1 <<<"$x"; done
        f=conf; while read a; do head -1 $f; done
        grep "$(head -1 conf)"
        grep "$(sort -r conf | sed 1q)" | cut -f1
        x=$(tail -n 1 <conf); grep $x
        x=$(date | head -c4); cat
        command -v head >/dev/null && cat
    """,
    (1, 1): r"""
        tail -n +2
        tail +2
        tail --lines=+2 -
        sed 1d
        sed -n '2,$p'
        sed '1s/a/b/'
        sed --expression=1d -e s/a/b/
        sed -f skip.sed
        awk 'NR>1'
        awk -F '\t' 'NR>=2{print $1}'
        awk 'NR==1{h=$1;next} {print h, $1}'
        mawk 'FNR!=1'
        nawk '{if (NR > 1 && $2) print}'
        awk 'NR==FNR {n++; next} FNR>1' conf -
        read header; cat
        { read -r header; while read a; do echo "$header $a"; done; } | cut -f1
        perl -ne 'print if $. > 1'
        perl -F, -lane 'next if $. == 1; print $F[0]'
        cat | cut -f1 | sed 1d | grep a
        A=1 env -u B C=2 timeout -s KILL 9 nice -n 1 stdbuf -oL tail -n+2
        time command sed 1d
        exec bash -o pipefail -ec "sh -c 'sed 1d'"
        if true; then (sed 1d); fi
    """,
    (2, 1): """
        awk -f skip.awk
        read a; read b; cat
        read a; sed 1d
    """,
    (10, 1): """
        awk 'NR<=10'
        awk 'NR<11'
        sed 10q
        sed -n 1,10p
    """,
    (0, 4): """
        awk 'NR%4==2'
        awk '(NR - 1) % 4 == 0'
        sed -n '2~4p'
        paste - - - -
        paste -d , - - - -
        perl -ne 'print if $. % 4 == 2'
    """,
    (2, 4): "sed -n 6~4p",
    (1, 12): "awk 'NR>1 && NR%4==0 || NR%6==1'",
}
UNBOUNDED = r"""
    head
    ghead -n 3
    /usr/bin/head -3
    busybox head -c 4
    head $OPTIONS
    head -1 "$@"
    head -1 conf -
    head -1 </dev/stdin
    gtail -n 2
    tail -c +2
    tail -n +$N
    grep a | tail -n +2
    cut -s -f1 | sed 1d
    cat conf - | sed 1d
    sed 1d | paste - -
    ./mapper | head
    awk '{print NR}'
    gawk -e '{print $1 / NR / 2}'
    awk '{x = $1++ / NR; y = "a" / 2}'
    awk -v n=1 'NR>n'
    awk 'NR>1+1'
    awk 'n-NR>1'
    awk 'NR>1' RS=
    awk '{print NR}' a=1
    awk '{getline; print}'
    awk '{if ($1 || getline x) print}'
    awk '{getline x < "-"}'
    awk 'BEGIN {x = 1} /a/ {exit}'
    awk 'BEGIN {x = 1} {if ($2) exit}'
    awk '{nextfile}'
    awk '/a/,/b/'
    awk "$PROGRAM"
    sed '$d'
    gsed =
    sed /a/q
    sed '3!q'
    sed 'n;d'
    sed 'N;s/\n/ /'
    sed /a/,/b/d
    sed '1,/b/d'
    sed '/a/,$d'
    sed '2,$cx'
    sed x
    sed -z 1d
    sed "${n}d"
    nl -b a
    cat -n
    cat -b
    tac
    grep -in a
    grep -m 1 a
    grep a -A1
    grep -2 a
    grep --context 1 a
    grep --line-number -e a
    paste -sd,
    paste - conf
    perl -pe 'print $.'
    perl -ne 'print if 1..3'
    ruby -ne 'puts "#{$.}"'
    jq --arg a b input_line_number
    read -n 3 a; cat
    for i in 1 2; do read a; done; cat
    while read a; do read b; echo $a; done
    while read a; do head -1; done
    while read a; do echo $a; done | head
    f() { head; }; f
    echo "$(head -1)"
    x=$(cat); echo "$x" | head
    cat >copy; tail -1 copy
    head -1 <(sort)
    tee >(head -1)
    env -S 'head -1'
    eval "sort | head"
    head <<E
"""


def commands(table):
    return [line.strip() for line in table.strip().splitlines()]


CASES = [(command, claim) for claim, table in CUTTABLE.items() for command in commands(table)]


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return str(tmp_path)


@pytest.mark.parametrize(("command", "claim"), CASES)
def test_reach_and_period_are_found(folder, command, claim):
    found = positions_in(command, folder)
    assert (found and (found.reach, found.period)) == claim


@pytest.mark.parametrize(("command", "claim"), CASES)
def test_the_real_tools_give_the_same_on_pieces_as_on_the_whole(folder, command, claim):
    for tool in ("jq", "mawk", "nawk", "perl", "timeout", "stdbuf"):
        if f"{tool} " in command and not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    if sys.platform != "linux" and ("~4" in command or " --" in command):
        pytest.skip("needs GNU tools")

    def run(lines):
        argv, data = ["bash", "-c", command], "".join(lines)
        return subprocess.run(argv, input=data, cwd=folder, capture_output=True, text=True).stdout

    reach, period = claim or (0, 1)
    header, size = LINES[:reach], period * (1 + 12 // period)
    # Every piece is given the header, so each repeats whatever the header alone prints.
    of_header = run(header)
    pieces = [run(header + LINES[at : at + size]) for at in range(reach, len(LINES), size)]

    whole = run(LINES)
    assert whole or command in ("grep -- -n", "awk -f missing.awk")
    assert of_header + "".join(piece.removeprefix(of_header) for piece in pieces) == whole


@pytest.mark.parametrize("command", commands(UNBOUNDED))
def test_other_uses_of_positions_are_unbounded(folder, command):
    assert positions_in(command, folder)[1:] == (sys.maxsize, 1)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("sed 1d | head", Positions("head", sys.maxsize, 1)),
        ("sed 3d", Positions("a line address in sed", 3, 1)),
        (["awk", "NR>1"], Positions("awk's NR", 1, 1)),
        (["sh", "-c", "grep -n a"], Positions("grep -n", sys.maxsize, 1)),
        (["grep", "a | head"], None),
        ([], None),
        ("cat <<E", None),
        ("sed -e 'a\\' -e '1d'", None),
        ("awk '\n/a/ {print}\n/NR/ {print}\nNR > 1\n'", Positions("awk's NR", 1, 1)),
    ],
)
def test_the_result_names_what_shows_it(folder, command, expected):
    assert positions_in(command, folder) == expected


ECHO = "for line in sys.stdin: print(line, end='')"
NUMBERED = "for n, line in enumerate(sys.stdin{}):\n  if {}: print(line, end='')"
PYTHON_SCRIPTS = [
    (None, ECHO),
    (None, "line = sys.stdin.readline()\nwhile line: print(line); line = sys.stdin.readline()"),
    (None, "for line in sys.stdin:\n  for n, c in enumerate(line[1:]): print(n, c)"),
    (None, "for row in csv.DictReader(sys.stdin, fieldnames='ab', delimiter='\\t'): print(row)"),
    (None, "print(next(open('conf')), file=sys.stderr)\n" + ECHO),
    (None, NUMBERED.format("", "line") + "\n  if n % 1000 == 0: sys.stderr.write(f'{n}')"),
    (
        None,
        "a = list(sys.stdin)\nfor n in range(0, 99, 8): sys.stdout.writelines(a[n:n + 8])",
    ),
    (
        None,
        "while b := list(itertools.islice(sys.stdin, 8)):\n  for n, _ in enumerate(b): print(b[n])",
    ),
    (None, NUMBERED.format("", "line") + "\n  if (n + 1) % 64 == 0: sys.stdout.flush()"),
    (None, NUMBERED.format("", "line") + "\n  assert line, f'line {n}'"),
    (None, "f = open('conf'); next(f)\ndef main(f): print(f.read(), end='')\nmain(sys.stdin)"),
    (None, "def get(): return sys.stdin.readline()\nwhile line := get(): print(line)"),
    (None, "for line in sys.stdin.read().split('\\n')[:-1]: print(line)"),
    ((1, 1), "names = input()\n" + ECHO),
    ((1, 1), "names, *rows = map(str.split, sys.stdin)\nfor row in rows: print(row)"),
    ((1, 1), "rows = [x.split() for x in open(0)]; rows.pop(0)\nfor row in rows: print(row)"),
    ((1, 1), "top = True\nfor x in sys.stdin:\n  if top: top = False; continue\n  print(x)"),
    ((2, 1), "for _ in range(2): next(sys.stdin)\n" + ECHO),
    ((2, 1), "next(sys.stdin)\n" + NUMBERED.format("", "n > 0")),
    ((0, 4), "for line in itertools.islice(sys.stdin, 1, None, 4): print(line)"),
    ((0, 10), NUMBERED.format("", "n % 10 == 0")),
    ((sys.maxsize, 1), "for line in itertools.islice(sys.stdin, 10): print(line)"),
    ((1, 1), "next(sys.stdin, None)\n" + ECHO),
    ((1, 1), "names = sys.stdin.readline().split()\n" + ECHO),
    ((1, 1), "rows = csv.reader(sys.stdin)\nnext(rows)\nfor row in rows: print(row)"),
    ((1, 1), "def main(f):\n  for row in csv.DictReader(f): print(row)\nmain(sys.stdin)"),
    ((1, 1), "for line in sys.stdin.readlines()[1:]: print(line)"),
    ((1, 1), NUMBERED.format("", "n != 0")),
    ((1, 1), NUMBERED.format(", 1", "n >= 2")),
    ((2, 1), "with sys.stdin as f:\n  next(f); next(f)\n  for line in f: print(line)"),
    ((3, 1), "for line in itertools.islice(sys.stdin, 3, None): print(line)"),
    ((0, 4), NUMBERED.format("", "n % 4 == 1")),
    ((sys.maxsize, 1), "for n, line in enumerate(fileinput.input([])): print(n, line)"),
    ((sys.maxsize, 1), "print(sys.stdin.readlines()[-3:])"),
]


@pytest.mark.parametrize(("claim", "script"), PYTHON_SCRIPTS)
def test_python_scripts_are_looked_into(folder, claim, script):
    script = f"#!/usr/bin/env python3\nimport csv, fileinput, itertools, sys\n{script}\n"
    Path(folder, "map.py").write_text(script)
    command = f"{sys.executable} -S map.py -c 1"
    for each in command, "./map.py", ["python3.12", "-uc", script]:
        found = positions_in(each, folder)
        assert (found and (found.reach, found.period)) == claim
    if claim != (sys.maxsize, 1):
        test_the_real_tools_give_the_same_on_pieces_as_on_the_whole(folder, command, claim)


@pytest.mark.parametrize("command", ["python3 -m map", "uv run map.py", "poetry run python map.py"])
@pytest.mark.parametrize("top", [b"\xef\xbb\xbf", b"# coding: latin-1\n# \xe9\n", b"print 'a'\n"])
def test_a_python_script_is_found_however_it_is_saved_and_run(folder, command, top):
    Path(folder, "map.py").write_bytes(top + b"import sys\r\nnext(sys.stdin)\r\n")
    assert positions_in(command, folder).reach == 1


@pytest.mark.parametrize(
    ("command", "text", "reach"),
    [
        ("awk -f s", "NR > 1\n", 1),
        ("sed -f s", "1d\n", 1),
        ("./s", "#!/bin/sh\nhead\n", sys.maxsize),
    ],
)
def test_a_script_saved_with_crlf_is_judged_the_same(folder, command, text, reach):
    Path(folder, "s").write_text(text, newline="\r\n")
    assert positions_in(command, folder).reach == reach


def test_a_script_file_that_is_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert positions_in("awk -f pipe", str(tmp_path)) is None


def test_unfinished_commands_never_raise(folder):
    for command in [command for command, _ in CASES] + commands(UNBOUNDED):
        for end in range(len(command)):
            positions_in(command[:end], folder)


@pytest.mark.parametrize(
    "command, text, reach",
    [
        ("job", "tail -n +2\n", 1),
        ("./job", "#!/usr/bin/env bash\nset -e\nsed 1,3d | cut -f1\n", 3),
        ("bash -e job", "tail -n +2\n./job\n", 1),
        ("job", "#!/usr/bin/awk -f\nNR > 2\n", 2),
        ("job", "#!/bin/sh\nhead -1 settings >&2\ncut -f1\n", None),
        ("job", "#!/usr/bin/env python3\nhead = 1\n", None),
    ],
)
def test_scripts_are_looked_into(tmp_path, command, text, reach):
    (tmp_path / "job").write_text(text)

    found = positions_in(command, str(tmp_path))

    assert (found and found.reach) == reach
