"""Bare inputs, short flags and misspellings."""

import subprocess

import pytest
from support import aiomr, write

from aiostream_mr import SettingsError
from aiostream_mr.cli.commands.run import jobs_for


def test_inputs_keep_their_order_among_flags():
    words = "a -m rev b --input c d --sort -k2 e --header - --file=x f -r uniq -o out -- -g --quiet"
    (job,), _ = jobs_for(words.split())
    assert job.inputs == [*"abcde-f", "-g", "--quiet"]
    assert (job.mapper, job.reducer, job.output, job.sort) == ("rev", "uniq", "out", "-k2")


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("--maper", "--mapper"),
        ("--ouput=x", "--output"),
        ("-reducers", "--reducers"),
        ("--part", "--partition-by"),
    ],
)
def test_a_misspelt_flag_gets_the_nearest(word, meant):
    with pytest.raises(SettingsError, match=rf"did you mean {meant}\?"):
        jobs_for(["in", word, "3"])


def test_a_misspelt_command_gets_the_nearest():
    assert "did you mean streaming?" in aiomr("straeming", status=2).stderr


def test_a_replay_works_with_inputs_after_two_dashes(here):
    write("-in", "a\n")
    line = aiomr("run", "-m", "tr a b > seen; false", "--", "-in", status=1).stderr.splitlines()[-1]
    (here / "seen").unlink()
    subprocess.run(["bash", "-c", line], capture_output=True)
    assert (here / "seen").read_text() == "b\n"
