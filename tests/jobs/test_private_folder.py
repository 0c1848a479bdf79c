"""Tasks that run beside shipped files harm none of the user's own."""

from functools import partial

import pytest
from support import aiomr, write


@pytest.fixture
def run_beside_shipped(here, tmp_path_factory):
    shipped = tmp_path_factory.mktemp("elsewhere") / "conf"
    shipped.write_text("shipped\n")
    words = "run", write("in", b"a\n"), "--file", shipped, "--reducers=0", "-m"
    return partial(aiomr, *words)


@pytest.mark.parametrize("renaming", ["mv data data.bak", "mkdir old; mv data old"])
def test_a_renamed_file_is_not_overwritten(run_beside_shipped, tmp_path, renaming):
    write("data", b"precious\n")

    done = run_beside_shipped(f"{renaming}; echo new > data", status=1)

    assert "a task renamed" in done.stderr
    assert (tmp_path / "data").read_bytes() == b"precious\n"


def test_an_edited_copy_replaces_no_file_of_its_name(run_beside_shipped, tmp_path):
    write("conf", b"mine\n")

    done = run_beside_shipped("sed s/shipped/edited/ conf > new; mv new conf; cat conf")

    assert done.stdout == b"edited\n"
    assert (tmp_path / "conf").read_bytes() == b"mine\n"
