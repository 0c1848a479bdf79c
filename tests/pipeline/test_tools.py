"""Whatever the table calls linewise is so for the real tool."""

import itertools
import json
import os
import random
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from aiostream_mr.pipeline.tools import Linewise, linewise

# Raise it for a longer search.
ROUNDS = int(os.environ.get("LINEWISE_ROUNDS", "1"))

ACCEPTED = r"""
cat
/bin/cat -A
cut -d' ' -f1
cut -d, -f2- -s --output-delimiter=:
/usr/bin/cut --complement -c 2-3
rev
fold -w1
fold -s -5
expand -t 4
tr A-Z a-z
tr '[:upper:]' '[:lower:]'
tr '[a-z]' '[A-Z]'
tr -d '\r'
tr -d '[:punct:]'
tr -s ' '
tr ' ' '\n'
tr -cd 'a-z\n'
tr -cd '\11\12\40-\176'
tr -c a-z '\012'
tr 'a\n' 'b\n'
tr -cs A-Za-z '\n'
tr -sc '[:alnum:]' '[\n*]'
tr -s ' ' '\n'
tr -s '[:space:]'
tr -s '[[:punct:][:space:]]' '\n'
tr -ds a '\n'
grep a
grep -v '^$'
grep -oE '[a-z]+'
grep -iw -e a -e -n
grep -aoP '\w+\s'
grep -x --color=never -- -1
egrep 'a|b'
fgrep -f patterns
sed s/a/b/g
sed -n 's/^a\(.*\)/\1/p'
sed -E -e 's|[|/]+|\n|2' -e '/^$/d'
sed '/a/I!{s/b/$/;y/a[/[a/;p}'
sed '\,a,d; s/[[:space:]]*$//'
sed ':a;s/\B[0-9]\>/,&/;ta'
sed 's/a/;N;w/'
awk '{print $1}'
awk -F, -v OFS='\t' '$2 > 1 {print $2, $NF}'
awk '{$1=$1}1' OFS=,
awk NF
awk 'length > 3 && !/a/'
awk '/[/]NR/ {next} {print "NR > END"} # exit'
awk 'BEGIN{FS=OFS=","; m["a"]=1} {print m[$1], $2}'
awk '{OFS="-"; print $1, $2}'
awk '{for(i=1;i<=NF;i++) print $i}'
awk '{for(i=2;i<=NF;i++) printf "%s ", $i; print ""}'
awk '{s=0; for(i=1;i<=NF;i++) s+=$i; print s/2}'
awk '{split($1,a,"/"); print a[2]}'
awk '{n=split($0,a,","); while (n>0) print a[n--]}'
awk '{delete s; for(i=1;i<=NF;i++) if (!s[$i]++) print $i}'
awk 'match($0,/[0-9]+/) {print substr($0,RSTART,RLENGTH)}'
awk '{if ($1>1) k="big"; else k="small"; printf("%s %d\n", k, ($1>2))}'
awk '{x=tolower($0); gsub(/[^a-z]/,"",x)} x {print x}'
awk -v n=2 '{print $1 ~ /a/ ? $n : $(NF-1)}'
gawk 'match($0,/(a)(.)/,m) {$1="x"} {print m[2]}'
gawk -v FPAT='[^,]*' '{print gensub(/a/,"b","g",$2)}'
jq .
jq -c 'select(.n > 1) | {input, n: (.n + 1), tags}'
jq -r '[.input, .n] | @tsv'
jq -r --arg k -s '"input \(.tags | join(")")) \($k) \($__loc__.line)"'
jq -Rc 'split(",")'
"""
REFUSED = r"""
./cut -f1
/opt/bin/sed s/a/b/
uniq
cat -n
cat -s
cat a - b
cat /dev/stdin
cut -z -f1
cut --help
tr -d '\n'
tr '\n' ' '
tr -cd a-z
tr -d '[:space:]'
tr -d '\0-\37'
tr -s '[:space:]' ' '
tr -c a-z '\n '
tr '\n\n' '\nx'
tr -d '[=\n=]'
tr 'ab\n' '[x*3]\n'
grep -c a
grep -vn a
grep a -m1
grep -2 a
grep --v a
grep -H a
grep a one two
grep -f -
grep -f /dev/fd/63
grep --color a
sed 1d
sed '$d'
sed /a/,/b/d
sed /a/,+1d
sed -n '/a/{n;p}'
sed 'N;s/\n/ /'
sed '/a/h;G'
sed /a/q
sed =
sed '/a/s/b/c/;s//d/'
sed //d
sed 's/a/b/w out'
sed 's/a/b/ w out'
sed s/a/b/ge
sed 'y/[/]/;x;y/]/[/'
sed s/a/b/ -i file
sed -z s/a/b/
sed -f script
awk NR==1
awk '!s[$0]++'
awk '$1 != p; {p=$1}'
awk '{s+=$1; print s}'
awk '/a/ {x=$1} {print x}'
awk '{$1 && (x=$2); print x}'
awk '{print $1 && (x=$2) || x}'
awk '{if ($1); else x=$2; print x}'
awk '{for(i=1;i<=NF;i++) x=$i; print x}'
awk '{for(i=1;i<=NF;x=i++) print x}'
awk '{a[NF]=$1; print a[1]}'
awk '{print ($1 in a); x=a[$1]}'
awk '{print length(a), a[$1]}'
awk '/a/ {match($0,/b/)} {print RSTART}'
awk -v x=aaa '{sub(/a/,"",x); print x}'
awk '{print $++i}'
awk '{FS=","; print $1}'
awk '{$1=$1; OFS="-"; print}'
awk '{printf "%s ", $1}'
awk '{printf "%s\\n", $1}'
awk '{printf("a\n") "b"}'
awk '{printf "a"} /b/ {next} {print}'
awk '{for(i=1;i<3;i++) {if ($i) next; printf "a"}; print}'
awk 'BEGIN{print "head"} 1'
awk 'END{print}'
awk /a/,/b/
awk '{print > "out"}'
awk '{print $1, $2 ? 1 : 2 > "out"}'
awk '{print | "sort"}'
awk '{getline; print}'
awk '/a/ {exit} 1'
awk 'rand() < .5'
awk '{print $1 / NR / 2}'
awk -v RS= 1
awk 1 ORS=' '
awk '{print x}' one x=1 two
awk -f program
jq -s .
jq -cn inputs
jq -j .
jq -e .
jq '[., input]'
jq '{a: input}'
jq '{a: [1, input]}'
jq '"\("\(input_line_number)")"'
jq 'halt'
jq now
jq -f program
"""


def random_lines(rng, tool):
    if tool == "jq":
        rows = [{"input": rng.choice("ab"), "n": n % 4, "tags": ["x"] * (n % 3)} for n in range(12)]
        return [json.dumps(row).encode() + b"\n" for row in rows]
    pieces = [*"aabbA ,,  \t/-.0123é\r", "a b", "12", "  "]
    lines = ["".join(rng.choices(pieces, k=rng.choice([0, 1, 3, 9]))) for _ in range(20)]
    return [line.encode() + b"\n" for line in lines]


def run(words, data, locale):
    environment = {"PATH": os.environ["PATH"], "LC_COLLATE": "C", "LC_CTYPE": locale}
    return subprocess.run(words, input=data, capture_output=True, env=environment, timeout=20)


def check_contract(words, rng, must_run=True):
    """Compare one run with runs on pieces. Return whether the tool succeeded, so that it counts."""
    found, locale = linewise(words), rng.choice(["C", "C.UTF-8"])
    lines = random_lines(rng, words[0])
    if rng.random() < 0.3:
        lines[-1] = lines[-1][:-1]
    whole = run(words, b"".join(lines), locale)
    if whole.returncode not in found.ok_statuses:
        assert found.may_differ or not must_run, whole.stderr
        return False
    cuts = [0, 0, *sorted(rng.sample(range(1, len(lines)), 3)), len(lines)]
    joined = b""
    for start, end in itertools.pairwise(cuts):
        piece = run(found.words, b"".join(lines[start:end]), locale)
        output = piece.stdout
        assert piece.returncode in found.ok_statuses, words
        assert not output or end == len(lines) or (end and output.endswith(b"\n")), words
        joined += output.removeprefix(b"\n") if found.squeezes_newlines and joined else output
    assert joined == whole.stdout, words
    return True


def require(tool):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")


@pytest.mark.parametrize("command", ACCEPTED.strip().splitlines())
def test_common_commands_are_accepted_and_are_linewise(here, command):
    (here / "patterns").write_text("a\n12\n")
    words = shlex.split(command)
    assert linewise(words)
    require(words[0])
    if sys.platform != "linux":
        pytest.skip("Some of these use GNU's options")
    for seed in range(ROUNDS):
        check_contract(words, random.Random(f"{command} {seed}"))


@pytest.mark.parametrize("command", REFUSED.strip().splitlines())
def test_commands_that_only_look_safe_are_refused(command):
    assert linewise(shlex.split(command)) is None


def test_a_newline_as_the_delimiter_of_cut_is_refused():
    assert linewise(["cut", "-d", "\n", "-f2"]) is None


@pytest.mark.parametrize(
    ("command", "rest", "files"),
    [
        ("cut a -f1 b -d a", "cut -f1 -d a", "a b"),
        ("grep a a", "grep a", "a"),
        ("grep -he a b -- -c", "grep -he a --", "b -c"),
        ("sed -n a -e p", "sed -n -e p", "a"),
        ("awk -F , 1 x=1 a -v", "awk -F , 1 x=1", "a -v"),
        ("jq --arg a b . c", "jq --arg a b .", "c"),
        ("cat -", "cat", ""),
    ],
)
def test_files_are_taken_out_of_the_command(command, rest, files):
    assert linewise(command.split())[:2] == (rest.split(), files.split())


def test_tools_that_some_input_stops_say_so():
    assert linewise(["grep", "a"]) == Linewise(["grep", "a"], [], True, False, (0, 1))
    for program in ["{print $(NF-1)}", "{print $1/$2}", "$1 ~ $2", "{NF--} 1", "sub($1, 1)"]:
        assert linewise(["awk", program]).may_differ, program
    assert not linewise(["awk", "$1 ~ /a/ {print $NF / 2}"]).may_differ
    assert linewise(["rev"]).may_differ and linewise(["jq", "."]).may_differ


# In these grammars, <name> stands for one of that name's choices. The first two end the recursion.
AWK = {
    "start": ["<rule>", "<rule>\n<rule>", "{x=<e>; <s>; <print>}", "{split($0,a); <s>} <rule>"],
    "rule": ["{<s>; <print>}", "<e>", "<e> {<s>}", "{<s>; <s>} 1", "BEGIN {<v>=2}", "/a/,/b/"],
    "s": [
        *["<print>", "<v>=<e>", "<v>+=<e>", "a[<e>]=<e>", "$2=<e>", "delete a", "delete a[1]"],
        *["if (<e>) {<s>}", "if (<e>) {<s>} else {<s>}", "if (<e>) next", "{<s>; <s>}", "<e>"],
        "for (i@=1; i@<=NF && i@<4; i@++) {<s>}",
        "for (i@=0; i@++<2; <v>=1) {if (<e>) break; <s>}",
        *['printf "%s", <e>', 'sub(/a|2/, "b", <v>)', "OFS=<e>", 'FS=","', "NF=2", "$5=1"],
    ],
    "print": ["print <e>", "print <e>, <e>", 'printf "%s\\n", <e>', "print", "print <v>"],
    "e": [
        *["$1", "<v>", "$2", "NF", "/a/", "2", "a[1]", "a[$1]", "($1 in a)", "RSTART", "NR"],
        *["(<v>=<e>)", "<v>++", "(<e> && <e> || <e>)", "(<e> ? <e> : <e>)", "(<e>) (<e>)"],
        *['split($0,a,",")', "match($0,/b/)", "(<e> > 1)", "<v> / 2 / 1", "!<e>", "length(a)"],
    ],
    "v": ["x", "x", "y"],
}
SED = {
    "start": ["<c>", "<c>;<c>", "<c>\n<c>;<c>"],
    "c": ["<a><do>", "<do>", "<a>{<c>;<c>;}", "<a>!<do>", "<a>b e\n<do>\n:e", "t\n<c>"],
    "a": ["/<r>/", "/<r>/", "/<r>/I", "\\,<r>,", "2", "$", "/<r>/,/<r>/", "1~2"],
    "r": ["a", "^$", "[/,]", "b*", "[]a]", "[^[:alpha:]/]", "\\/", "\\[", ";x;", ""],
    "do": ["s/<r>/<t>/", "s,<r>,<t>,g", "s/<r>/<t>/2p", "y/a[/]b/", *"ddppPhGxNnDq="],
    "t": ["", "&&", "\\n", "[", ";h;", "\\/"],
}
TR = {
    "start": ["<set> <set>", "-d <set>", "-s <set>", "-<f> <set> <set>", "-c<g> <set>"],
    "f": ["c", "s", "cs", "ds", "cds"],
    "g": ["d", "s"],
    "set": ["<c>", "<c><c>", "<c><c><c>", "\\n", "[\\n*]"],
    "c": ["a", "\\n", "\\12", "\\40", "a-z", "\\t-\\r", "[:space:]", "[:alpha:]", "[", "]", ",-"],
}


def generate(grammar, rng, name="start", depth=0):
    choice = rng.choice(grammar[name][:2] if depth > 5 else grammar[name])
    choice = choice.replace("@", str(depth))  # Nested loops that shared a counter might not end.
    return re.sub(r"<(\w+)>", lambda m: generate(grammar, rng, m[1], depth + 1), choice)


@pytest.mark.parametrize("tool", ["gawk", "mawk", "sed", "tr"])
def test_random_programs_that_are_accepted_are_linewise(tool):
    require(tool)
    rng, checked, refused = random.Random(tool), 0, 0
    for _ in range(2_000 * ROUNDS):
        program = generate({"sed": SED, "tr": TR}.get(tool, AWK), rng)
        words = [tool, *(program.split() if tool == "tr" else [program])]
        if linewise(words):
            checked += check_contract(words, rng, must_run=False)
        else:
            refused += 1
        if checked == 60 * ROUNDS:
            break
    assert checked == 60 * ROUNDS and refused > 10
