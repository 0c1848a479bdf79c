"""`--overwrite` replaces a job's output whole, and nothing else."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import AIOMR, aiomr, entries, parts, wait_until, write

pytestmark = pytest.mark.usefixtures("here")
SIDE_FILE = 'd=${mapreduce_task_output_dir#file:}/side; mkdir "$d"; echo x > "$d/file"; cat'


def replace(*words, **options):
    return aiomr("run", "--input", "in", "--output", "out", "--overwrite", *words, **options)


def snapshot(folder="out"):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture
def old(here):
    write("in", "old\n")
    aiomr("run", "--input", "in", "--output", "out", "--mapper", SIDE_FILE)
    write("in", "new\n")
    return snapshot()


def test_the_old_output_stays_until_the_new_one_is_whole(old):
    assert "--overwrite" in aiomr("run", "--input", "in", "--output", "out", status=1).stderr
    replace("--reducer", "cat; exit 3", status=1)
    assert snapshot() == old
    replace("--reducer", "cat - out/part-00000")
    assert snapshot() == {Path("out/part-00000"): b"new\nold\n", Path("out/_SUCCESS"): b""}
    aiomr("streaming", "-input", "in", "-output", "out", "-mapper", "cat", "--overwrite")
    assert parts() == [b"new\t\n"] and entries() == ["in", "out"]


@pytest.mark.parametrize("before", ["true", "mkdir out", "mkdir out; touch out/.DS_Store"])
def test_nothing_or_an_empty_folder_may_be_replaced(before):
    write("in", "new\n")
    subprocess.run(before, shell=True, check=True)
    replace()
    assert parts() == [b"new\n"] and entries() == ["in", "out"]


def test_a_link_stays_and_its_target_is_replaced(old):
    os.rename("out", "target")
    os.symlink("target", "out")
    replace()
    assert os.path.islink("out") and parts("target") == [b"new\n"]


def test_looking_at_the_output_in_finder_is_no_change(old):
    write("out/.DS_Store", "view")
    replace()
    assert parts() == [b"new\n"]


def test_unlinking_a_second_name_of_a_part_is_no_change(old):
    os.link("out/part-00000", "kept")
    os.unlink("kept")
    replace()
    assert parts() == [b"new\n"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("rm -r out; echo precious > out", "not a folder"),
        ("rm out/_SUCCESS", "no _SUCCESS"),
        ("touch out/.notes", ".notes was added"),
        ("touch -t 200001010000 aged; mv aged out/side", "side/aged was added"),
        ("touch -t 200001010000 aged; mv aged out/part-00001", "part-00001 was added"),
        ("mkdir out/empty", "empty was added"),
        ("ln -s nowhere out/link", "link was added"),
        ("echo edit >> out/part-00000", "part-00000 was added or changed"),
        ("cp -p out/part-00000 out/part-00000.bak", "part-00000.bak was added"),
    ],
)
def test_what_no_job_wrote_is_refused_before_any_task_runs(old, change, reason):
    subprocess.run(change, shell=True, check=True)
    before = snapshot(".")
    assert reason in replace("--mapper", "touch ran", status=1).stderr
    assert snapshot(".") == before


def test_a_file_added_during_the_job_is_noticed(old):
    assert "late was added" in replace("--mapper", "touch out/late; cat", status=1).stderr
    assert parts() == [b"old\n"] and entries() == ["in", "out"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("run --input out/side/../part-00000 --output out", "the input"),
        ("run --input links --output out", "the input"),
        ("run --input o*/part-* --output alias", "the input"),
        ("run --input in --output out --file alias/part-00000", "the shipped file"),
        ("run --input in --output out --tmp-dir out/tmp", "the --tmp-dir"),
        ("streaming -input links -output out -mapper cat", "the input"),
        ("streaming -input in,{alias,none}/part-* -output out -mapper cat", "the input"),
    ],
)
def test_a_folder_that_the_job_needs_is_refused(old, words, reason):
    os.symlink("out", "alias")
    os.mkdir("links")
    os.symlink("../out/part-00000", "links/data")
    refused = aiomr(*words.split(), "--overwrite", status=1 if words.startswith("run") else 5)
    assert f"holds {reason}" in refused.stderr and snapshot() == old


def test_the_launch_folder_is_refused(old):
    words = "run", "--input", "../../in", "--output", "..", "--overwrite"
    assert "holds the launch folder" in aiomr(*words, cwd="out/side", status=1).stderr


def test_a_path_that_only_passes_through_the_output_is_not_held(old):
    aiomr("run", "--input", "out/../in", "--output", "out", "--overwrite")
    assert parts() == [b"new\n"]


@pytest.mark.parametrize("place", ["out", "out/side"])
def test_a_mount_point_is_refused(old, place):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a private mount namespace")
    script = f'mount --bind {place} {place} && "$@" run --input in --output out --overwrite'
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script, "-", *AIOMR], capture_output=True)
    assert done.returncode == 1 and b"mount point" in done.stderr and snapshot() == old


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_of_racing_jobs_one_wins_whole(flags):
    write("in/a", "a\n"), write("in/b", "b\n")
    words = ["run", "--input", "in", "--output", "out", "--reducers", "0", *flags, "--mapper"]
    mapper = "touch ready/{0}; until [ -e go ]; do sleep 0.005; done; echo {0}"
    os.mkdir("ready")
    jobs = [
        subprocess.Popen([*AIOMR, *words, mapper.format(number)], stderr=subprocess.PIPE)
        for number in range(3)
    ]
    try:
        wait_until(lambda: len(entries("ready")) == 3)
    finally:
        write("go", "")
        messages = [job.communicate(timeout=60)[1] for job in jobs]
    winners = [number for number, job in enumerate(jobs) if job.returncode == 0]
    assert len(winners) == (3 if flags else 1), messages
    assert sum(b"already exists" in message for message in messages) == 3 - len(winners)
    assert parts() in [[b"%d\n" % number] * 2 for number in winners]
    assert entries() == ["go", "in", "out", "ready"]
