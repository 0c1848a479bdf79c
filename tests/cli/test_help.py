"""What a newcomer sees in `aiomr run --help`."""

import re

from support import aiomr


def groups():
    """Return the long flags under each title, in order. The examples come before them."""
    text = aiomr("run", "--help").stdout.decode()
    _, *parts = re.split(r"^(\S.*):\n", text, flags=re.M)[2:]
    flag = re.compile(r"^  (?:-\w[^,\n]*, )?(--[\w-]+)", re.M)
    return dict(zip(parts[::2], map(flag.findall, parts[1::2]), strict=True))


def test_a_few_common_flags_come_first():
    title, flags = next(iter(groups().items()))
    assert title == "common flags"
    assert flags[:5] == ["--input", "--output", "--mapper", "--reducer", "--reducers"]
    assert len(flags) <= 8


def test_every_flag_is_in_a_named_group():
    found = groups()
    assert found.pop("other flags") == ["--help", "--job"]
    assert all(0 < len(flags) <= 10 for flags in found.values())


def test_python_functions_are_mentioned():
    assert b"py:module:function" in aiomr("run", "--help").stdout
