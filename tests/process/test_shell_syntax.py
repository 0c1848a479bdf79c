import random
import subprocess

import pytest

from aiostream_mr.process.shell.syntax import parse

PIPELINES = {
    "": [],
    " # nothing\n": [],
    "a | b -x; c&": [("a | b -x", ";"), ("c", "&")],
    "a &&\n ! b || c # d; e\nf": [("a", "&&"), ("! b", "||"), ("c", "\n"), ("f", "")],
    "a |\n b \\\n c >x  ;": [("a |\n b \\\n c >x", ";")],
    "time -p { a; b; } 2>&1 | c": [("time -p { a; b; } 2>&1 | c", "")],
    "a 'b;' \"$(c; d)\" ${e:-;} f#g; h": [("a 'b;' \"$(c; d)\" ${e:-;} f#g", ";"), ("h", "")],
    "a=(1 ')'\n2) ; echo done fi }": [("a=(1 ')'\n2)", ";"), ("echo done fi }", "")],
}
COMPOUNDS = {
    "(a; b)": ("(", [["a", "b"]]),
    "{ a | b; }": ("{", [["a | b"]]),
    "if a; then b; elif c; then d; else e; fi": ("if", [["a"], ["b"], ["c"], ["d"], ["e"]]),
    "while a && b\ndo c; done <x": ("while", [["a", "b"], ["c"]]),
    "until a; do (b) done": ("until", [["a"], ["(b)"]]),
    "for x in do done; do a; done": ("for", [["a"]]),
    "for x; do a; done": ("for", [["a"]]),
    "for ((i = 0; i < (2); i++)); do a; done": ("for", [["a"]]),
    "case $x in a|b) c;; (d) ;; *) e\nesac": ("case", [["c"], [], ["e"]]),
    "f() { a; }": ("function", [["{ a; }"]]),
    "function f\n{ a; }": ("function", [["{ a; }"]]),
    "[[ a < b && ( $c =~ ^(d|e)$ ) ]]": ("[[", []),
    "(( a << (1 + 2) ))": ("((", []),
}
LITERALS = [
    r"""a'b c'"d e"\ f""",
    r'"a\"\$\\\b"',
    r"$'a\tb\'\\'",
    "''",
    "'$a `b` *'",
    '"a$"',
    "\"$'a'\"",
    '"<(a)"',
    '"a\\\nb"',
    "a#b",
    "{}",
    "[",
    "é",
]
EXPANDED = {
    "$a": [],
    '"$1"': [],
    "*.txt": [],
    "[ab]": [],
    "{a,b}": [],
    "~/a": [],
    r"$'\x41'": [],
    "$((1 + (2)))": [],
    "${a:-'}' \"}\"}": [],
    '"$(a ")" | b)"': ['a ")" | b'],
    "x`a; b`y": ["a", "b"],
    "<(a)": ["a"],
    ">(a # )\n)": ["a"],
    '${a:-"$(b)"}': ["b"],
    "$(($(a) + 1))": ["a"],
    "$(case a in b) c;; esac)": ["case a in b) c;; esac"],
}
REFUSED = [
    *("a 'b", 'a "b', "a `b", "a $(b", "a ${b", "a |", "a &&", "; a", "a;;", "a )", "( )", "a >"),
    *("{ a }", "if a; fi", "while a; done", "for a in b", "case a in", "[[ a", "(a) b", "a | fi"),
    *("cat <<E\nx\nE", "cat <<-E\nx\nE", "a @(b|c)", "coproc a", r"a `b \`c\``", "((a); (b))"),
    pytest.param("$(" * 5000, id="deep"),
]


def spans(text, pipelines):
    return [text[pipeline.start : pipeline.end] for pipeline in pipelines]


@pytest.mark.parametrize("text", PIPELINES)
def test_pipelines_have_their_spans_and_operators(text):
    assert [(text[p.start : p.end], p.operator) for p in parse(text)] == PIPELINES[text]


def test_a_simple_command_keeps_assignments_words_and_redirections_apart():
    text = "! A=1 <in B='2 3' a C=4 2>>log 5 <<<x |& b"
    [pipeline] = parse(text)
    first, second = pipeline.stages

    assert pipeline.is_negated and text[second.start : second.end] == "b"
    assert [word.text for word in first.assignments] == ["A=1", "B=2 3"]
    assert [word.text for word in first.words] == ["a", "C=4", "5"]
    assert [sign + word.text for sign, word in first.redirections] == [
        *("<in", "2>>log", "<<<x", "2>&1")
    ]


@pytest.mark.parametrize("text", COMPOUNDS)
def test_a_compound_command_has_its_keyword_and_parts(text):
    [pipeline] = parse(text + " | z")
    stage, _ = pipeline.stages

    assert (stage.keyword, [spans(text, part) for part in stage.parts]) == COMPOUNDS[text]
    assert text[stage.start : stage.end] == text


@pytest.mark.parametrize("source", LITERALS)
def test_a_literal_word_is_what_bash_passes(source):
    text = f"printf %s {source}"
    _, _, word = parse(text)[0].stages[0].words

    assert word.is_literal and word.source == source
    assert word.text == subprocess.check_output(["bash", "-c", text], text=True)


@pytest.mark.parametrize("source", EXPANDED)
def test_an_expansion_stays_one_word_and_shows_its_commands(source):
    text = f"echo {source} z"
    _, word, _ = parse(text)[0].stages[0].words

    assert not word.is_literal and word.source == source
    assert [span for inner in word.substitutions for span in spans(text, inner)] == EXPANDED[source]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("a <<E | b\nit's (\n E\nE\nc", ["a <<E | b", "c"]),
        ("a <<-'E' <<F &&\n\tE\nE\nF\nc", ["a <<-'E' <<F", "c"]),
        ("a <<E $(b\n) '\n'\n)\nE", ["a <<E $(b\n) '\n'"]),
        ("a <<E\nno end", None),
        ("a <<E\nx\\\nE\nb\nE", None),
    ],
)
def test_here_documents_can_be_skipped(text, found):
    pipelines = parse(text, skips_documents=True)
    assert (pipelines and spans(text, pipelines)) == found


@pytest.mark.parametrize("text", REFUSED)
def test_what_is_not_understood_gives_none(text):
    assert parse(text) is None


def test_random_text_never_raises_and_is_accepted_only_if_bash_accepts_it():
    pieces = "a a a x=1 ; ; | && & ( ) { } $( ' \" < > ! # if then fi while do done for in \n \\\n"
    rng, accepted = random.Random(1), 0
    for _ in range(4000):
        chosen = rng.choices(pieces.split(" "), k=rng.randint(1, 7))
        text = "".join(piece + rng.choice([" ", " ", ""]) for piece in chosen)
        if parse(text):
            accepted += 1
            assert subprocess.run(["bash", "-n", "-c", text]).returncode == 0, text
    assert accepted > 100
