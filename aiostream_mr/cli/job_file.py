"""Reads the jobs that `aiomr run --job FILE` names."""

import argparse
import os
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aiostream_mr.cli import flags
from aiostream_mr.cli.words import nearest
from aiostream_mr.errors import SettingsError
from aiostream_mr.job import Job
from aiostream_mr.recovery.own_files import COMMAND_FILES

STEP_KEYS = ("step", "steps")
NOT_KEYS = {"help", "job", "replay"}
WHOLE_RUN = ("quiet", "report")
# Parts have a format of their own.
INPUT_FORMAT = (
    *("input_format", "header", "encoding"),
    *("record_delimiter", "record_start", "record_lines"),
)


def read_jobs(parser: flags.Parser, given: dict[str, Any]) -> tuple[list[Job], dict[str, Any]]:
    """Return the file's steps, and its top level with the given flags laid over that."""
    name, given = given["job"], {key: value for key, value in given.items() if key != "job"}
    actions = {
        key: action
        for action in parser._actions
        if action.dest not in NOT_KEYS
        for key in (action.dest, action.option_strings[-1][2:].replace("-", "_"))
    }
    COMMAND_FILES.add(os.path.realpath(name))
    with _at(name):
        document = _load(name)
        tables = _take_steps(document)
        top = _over(_settings(document, actions), given)
        if not tables:
            return [flags.job_from(top)], top
    jobs = []
    for number, table in enumerate(tables, 1):
        with _at(f"{name}: step {number}"):
            own = _settings(table, actions)
            for key in filter(own.__contains__, WHOLE_RUN):
                raise SettingsError(f"{key} is for the whole run, so it belongs at the top level")
            withheld = set()
            is_last = number == len(tables)
            belongs = dict.fromkeys(("output", "output_format", "partition_by"), is_last)
            belongs["inputs"] = number == 1
            for key, is_its in belongs.items():
                if not is_its:
                    withheld.add(key)
                elif key in given:  # The flag can mean no other step.
                    own[key] = given[key]
            if number > 1 and "inputs" not in own:
                withheld.update(INPUT_FORMAT)
            defaults = {key: value for key, value in top.items() if key not in withheld}
            jobs.append(flags.job_from(_over(defaults, own)))
    return jobs, top


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except (SettingsError, argparse.ArgumentTypeError) as error:
        raise SettingsError(f"{place}: {error}") from None


def _load(name: str) -> dict[str, Any]:
    try:
        with open(name, encoding="utf-8-sig", newline="") as file:
            return tomllib.loads(file.read())
    except OSError as error:
        raise SettingsError(f"cannot read the job file: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"not valid TOML: {error}") from None


def _take_steps(document: dict[str, Any]) -> list[dict[str, Any]]:
    keys = [key for key in STEP_KEYS if key in document]
    if not keys:
        return []
    if len(keys) > 1:
        raise SettingsError("use either [[step]] or [[steps]], since a mix has no order")
    tables: list[dict[str, Any]] = document.pop(keys[0])
    if not (tables and _is_list_of(dict, tables)):
        raise SettingsError(f"{keys[0]} must be one or more [[{keys[0]}]] tables")
    return tables


def _over(weak: dict[str, Any], strong: dict[str, Any]) -> dict[str, Any]:
    """Variables add up. Any other setting is replaced."""
    return {**weak, **strong, "env": [*weak.get("env", ()), *strong.get("env", ())]}


def _settings(table: dict[str, Any], actions: dict[str, argparse.Action]) -> dict[str, Any]:
    """Return a table as `flags.parse` would return the same flags."""
    settings = {}
    for key, value in table.items():
        if not (action := actions.get(key.replace("-", "_"))):
            hint = "" if key in STEP_KEYS else nearest(key, [*actions, *STEP_KEYS])
            raise SettingsError(f"unknown key {key!r}{hint}")
        if action.dest in settings:
            raise SettingsError(f"{key} is given twice, in two spellings")
        with _at(key):
            settings[action.dest] = _converted(value, action)
    return settings


def _converted(value: Any, action: argparse.Action) -> object:
    def require(is_right: bool, kind: str) -> None:
        if not is_right:
            raise SettingsError(f"must be {kind}, not {value!r}")

    is_text, is_whole, name = type(value) is str, type(value) is int, action.dest
    convert: Callable[[str], object] = action.type if callable(action.type) else str
    if name in ("inputs", "files", "depends", "env") and is_text:
        value = [value]
    if name == "env":
        if isinstance(value, dict) and _is_list_of(str, [*value.values()]):
            return [*value.items()]
        require(_is_list_of(str, value), "a table of strings, or a list of NAME=VALUE")
        return [*map(convert, value)]
    if action.nargs == 0:
        require(type(value) is bool, "true or false")
    elif action.nargs == "+":
        require(_is_list_of(str, value), "a path or a list of paths")
    elif name in ("mapper", "combiner", "reducer"):
        require(is_text or _is_list_of(str, value), "a command or a list of its words")
    elif name == "reducers":
        require(is_whole or value == "auto", 'a whole number or "auto"')
    elif name == "ok_exit_codes":
        require(is_text or is_whole or _is_list_of(int, value), "a list of whole numbers")
        value = [value] if is_whole else value
    elif name in ("memory", "split_size"):
        require(is_text or is_whole, 'a size such as "64M"')
    elif convert is int:
        require(is_whole, "a whole number")
    elif convert is float:
        require(is_whole or type(value) is float, "a number")
    else:
        require(is_text, "a string")
    if convert is not flags.escaped:
        texts = value if isinstance(value, list) else [value]
        require(not any("\0" in str(text) for text in texts), "free of NUL")
    return convert(value) if isinstance(value, str) else value


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and all(type(item) is kind for item in value)
