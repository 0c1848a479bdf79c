"""The flags of `aiomr run`, and the Job that they describe."""

import argparse
import os
import re
from typing import Any, NoReturn

from aiostream_mr.cli.words import spelt_out
from aiostream_mr.errors import SettingsError
from aiostream_mr.job import Job

_ESCAPES = dict(zip(b"tnrfv\\", b"\t\n\r\f\v\\", strict=True))
_ABOUT_A_JOB = """\
A job works like `cat INPUT | MAPPER | sort | REDUCER`, on all cores. It sorts by each line's key,
the text before the first tab. CMD is a bash command, or a Python function written as
py:module:function. Leave out the mapper or the reducer, and lines pass through unchanged."""


class Parser(argparse.ArgumentParser):
    """Its help opens with examples, and it raises SettingsError rather than exiting."""

    def __init__(self, command: str, examples: str) -> None:
        super().__init__(
            prog=f"aiomr {command}",
            usage=argparse.SUPPRESS,
            description=examples,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            # A fixed width spares every start the import of shutil.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, 2, 30, 100),
        )

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message} (see `{self.prog} --help`)")


class Once(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, given: argparse.Namespace, value: Any, _: Any = None
    ) -> None:
        if self.dest in given:
            parser.error(
                f"--{self.dest} is given twice, but a job has one. Join the commands with |, or "
                "make each a step of a job file"
            )
        setattr(given, self.dest, value)


def escaped(text: str) -> bytes:
    def unescaped(match: re.Match[bytes]) -> bytes:
        code = match[1]
        if code.isdigit():
            return bytes([int(code, 8)])
        if code.startswith(b"u"):
            return chr(int(code[1:], 16)).encode(errors="surrogatepass")
        return bytes([_ESCAPES.get(code[0]) or int(code[1:], 16)])

    escape = rb"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|[tnrfv\\])"
    return re.sub(escape, unescaped, os.fsencode(text))


def reducer_count(text: str) -> int | str:
    if text != "auto" and not re.fullmatch("[0-9]+", text):
        raise argparse.ArgumentTypeError(f"must be a whole number or auto, not {text!r}")
    return text if text == "auto" else int(text)


def statuses(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]+(?:[, ]+[0-9]+)*", text):
        raise argparse.ArgumentTypeError(f"must be a list such as 1,3, not {text!r}")
    return [int(number) for number in re.split("[, ]+", text)]


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"must look like NAME=VALUE, not {text!r}")
    return name, value


def _section(parser: Parser, title: str, about: str | None = None) -> Any:
    group = parser.add_argument_group(title, about)

    def add(flag: str, metavar: str | None, text: str, **more: Any) -> None:
        kind = {"metavar": metavar} if metavar else {"action": "store_true"}
        group.add_argument(*flag.split(), help=text, **{**kind, **more})

    return add


def add_job_flags(parser: Parser) -> None:
    several = {"action": "extend", "nargs": "+"}
    add = _section(parser, "common flags", _ABOUT_A_JOB)
    add(
        "--input",
        "PATH",
        "files, folders or globs, with or without this flag (default: stdin)",
        dest="inputs",
        **several,
    )
    add("-o --output", "PATH", "a new folder, one file such as a.gz, or a URL (default: stdout)")
    add("-m --mapper", "CMD", "reads the input, and prints lines to be sorted", action=Once)
    add("-r --reducer", "CMD", "reads the sorted lines, and prints the result", action=Once)
    add(
        "--reducers",
        "N|auto",
        "how many reducers share the keys (default: 1); auto uses all cores, and is safe if the "
        "reducer treats each key alone; 0 runs only the mappers",
        type=reducer_count,
    )
    add("--header", None, "each input file starts with a header, such as a row of names")
    add("--overwrite", None, "replace an earlier job's output, once the new one is complete")

    add = _section(parser, "sorting and summarising")
    add(
        "--separator",
        "TEXT|blank",
        "what divides a line into fields (default: tab, or a CSV's own)",
        type=escaped,
    )
    add("--key-fields", "N", "the key is the first N fields (default: 1)", type=int)
    add("--group-fields", "N", "lines with the same first N fields go to one reducer", type=int)
    add("--sort", "OPTIONS", "order as sort(1) does, such as --sort='-k1,1 -k2,2nr'")
    add("--shuffle", None, "put the lines in a random order")
    add("--seed", "N", "make --shuffle and --sort=-R repeatable", type=int)
    add("--limit", "N", "keep only the first N lines after sorting", type=int)
    add("--aggregate", "LIST", "summarise each key with no reducer, as in count,sum:3,max:3")
    add("--combiner", "CMD", "shrinks each mapper's sorted output for the reducer", action=Once)

    add = _section(parser, "reading the input (a split is the piece that one mapper gets)")
    add(
        "--input-format",
        "FORMAT",
        "text (default), csv, raw, bson, sequence, typedbytes, auto, keyvalue[:SEP], nline:N, "
        "xml:TAG or xml:BEGIN,END",
    )
    add("--encoding", "NAME", "convert the input from this encoding to UTF-8")
    add("--split-size", "SIZE|none", "such as 64M; none keeps files whole (default: automatic)")
    add("--pack-files", None, "let one mapper read many small files")
    add("--record-start", "REGEX", "cut the input only before lines that start with a match")
    add("--record-lines", "N", "cut the input only after every N lines", type=int)
    add("--record-delimiter", "TEXT", r"what ends an input record, such as '\0'", type=escaped)

    add = _section(parser, "writing the output")
    add("--compress", "CODEC", "compress the output with gzip, bzip2, xz or zstd")
    add("--partition-by", "N", "write a folder for each value of the first N fields", type=int)
    add("--output-format", "FORMAT", "text (default), or bson from lines of extended JSON")

    add = _section(parser, "running your programs (a task is one run of a mapper or reducer)")
    add("--env", "NAME=VALUE", "set a variable for every task", type=variable, action="append")
    add("--file", "PATH", "put these files in the folder where tasks run", dest="files", **several)
    add("--cluster", "ADDRESS", "run on a Dask cluster, such as tcp://host:8786")

    add = _section(parser, "when a task fails")
    add("--retries", "N", "rerun a failed task up to N times (default: 0)", type=int)
    add("--timeout", "SECONDS", "fail a task that reads and writes nothing this long", type=float)
    add("--speculate", None, "start a second copy of a slow task; the first to finish wins")
    add("--ok-exit-codes", "N,N", "exit statuses besides 0 that mean success", type=statuses)
    add("--skip-bad-records", "N", "set aside up to N records that make the mapper fail", type=int)
    add("--skip-bad-files", "N", "leave out up to N damaged files", type=int)
    add("--replay", "TASK", "run one task alone; a failure prints the command for this")

    add = _section(parser, "reusing finished work")
    add("--resume", None, "keep finished tasks, so that a rerun after a failure skips them")
    add("--cache", "DIR", "keep finished tasks here, so that the next run does only what is new")
    add(
        "--depends",
        "PATH",
        "redo kept work when these files change (default: all under the current folder)",
        **several,
    )
    add_machine_flags(parser)
    # argparse's own group, which holds --help, would otherwise come before the common flags.
    parser._optionals.title = "other flags"
    parser._action_groups.sort(key=lambda group: group is parser._optionals)


def resources_in(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("workers", "memory", "tmp_dir") if name in given}


def add_machine_flags(parser: Parser) -> None:
    add = _section(parser, "cores, memory and disk")
    add("--workers", "N", "how many tasks run at once (default: the usable cores)", type=int)
    add("--memory", "SIZE", "memory for sorting, such as 8G (default: half of the usable memory)")
    add(
        "--tmp-dir",
        "DIR",
        "where temporary files go (default: $TMPDIR, or /var/tmp if that is in RAM)",
    )
    add = _section(parser, "watching")
    add("--quiet", None, "print only errors")
    add("--report", "FILE", "write what happened to FILE.html or FILE.json")


def parse(parser: Parser, words: list[str]) -> dict[str, Any]:
    """Return the flags that were given, by the names of Job's fields."""
    return vars(parser.parse_args(spelt_out(parser, words)))


def job_fields(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if name not in ("quiet", "report")}


def job_from(flags: dict[str, Any]) -> Job:
    return Job(**{**job_fields(flags), "env": dict(flags.get("env", ()))})
