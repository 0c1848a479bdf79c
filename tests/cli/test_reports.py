"""`--report`, as JSON and as a page in a real browser."""

import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support import aiomr, entries, write

from aiostream_mr.cli.report.facts import Cleaner
from aiostream_mr.cli.report.page import page

pytestmark = pytest.mark.usefixtures("here")
MARKUP = "</pre><script>document.title='x'</script><img src=x>"
CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
--disable-background-networking --disable-component-update --dump-dom"""
FLAKY = "mkdir tried 2>/dev/null && exit 3; cat"


def report_of(*words, **options):
    aiomr(*words, "--report", "r.json", **options)
    return json.loads(Path("r.json").read_bytes())


def attempts(report):
    return [a for step in report["steps"] for phase in step["phases"] for a in phase["attempts"]]


def test_json_has_attempts_keys_and_awkward_values():
    count = rf"printf 'reporter:counter:g,n,{2**63 - 1}\n%.0s' 1 2 3 >&2; printf '\377\n' >&2"
    name = write(os.fsdecode(b"in\xff") if sys.platform == "linux" else "in", b"\xfe\t1\n" * 99)
    report = report_of("run", "--input", name, "--mapper", f"{FLAKY}; {count}", "--retries", 1)
    assert report["outcome"] == "succeeded" and report["counters"] == {"g": {"n": 3 * (2**63 - 1)}}
    outcomes = [(a["task"], a["outcome"]) for a in attempts(report)]
    assert outcomes == [("map-00000", "failed"), ("map-00000", "done"), ("reduce-00000", "done")]
    assert attempts(report)[1]["source"].encode() == os.fsencode(name).replace(b"\xff", rb"\xff")
    assert report["steps"][0]["largest_keys"][0]["share"] == pytest.approx(1)


def test_usage_counts_running_and_finished_programs():
    burn = "import time; held = b'x' * 10**8\nwhile time.process_time() < 0.5: pass\ntime.sleep(1)"
    report = report_of("run", "--mapper", f'{sys.executable} -c "{burn}" | cat', stdin=b"a\n")
    assert report["cpu_seconds"] >= 0.5 and report["peak_memory_bytes"] > 10**8
    assert max(sample["cores"] for sample in report["usage"][:-1]) > 0.05


@pytest.mark.parametrize("dash", ["--", "-"])
def test_a_failed_job_is_reported_without_its_secrets(dash):
    script = write("m.sh", "echo $TOKEN https://me:pw@host.invalid/p?sig=abc >&2; exit 3")
    words = [f"{dash}input", write("in", "a\n"), f"{dash}output", "out"]
    secret = ["--env" if dash == "--" else "-cmdenv", "TOKEN=hunter22"]
    report = report_of("run", *words, f"{dash}mapper", f"sh {script}", *secret, status=1)
    assert report["outcome"] == "failed" and "status 3" in report["error"]
    assert report["settings"][0]["mapper"] == "sh m.sh" and "TOKEN" in report["settings"][0]["env"]
    assert {attempt["outcome"] for attempt in attempts(report)} == {"failed"}
    assert "[hidden] https://host.invalid/p" in report["error"]
    assert not any(word in json.dumps(report) for word in ("hunter22", "me:pw", "sig="))


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("s3://id:a/b+c@bucket/key", "s3://bucket/key"),
        ("'http://u:p@ss@h:80/a@b?to=x@y&k=1', more", "'http://h:80/a@b', more"),
        ("zip://a::https://u:p@h/x.zip", "zip://a::https://h/x.zip"),
        ("what? me@home", "what? me@home"),
    ],
)
def test_addresses_lose_credentials_and_queries(given, kept):
    assert Cleaner(())(given) == kept


@pytest.mark.parametrize("name", ["r.txt", "missing/r.json", "folder.html", "in.json", "o/r.json"])
def test_a_bad_report_path_is_refused_before_the_job_runs(name):
    os.mkdir("folder.html")
    words = ["--input", write("in.json", "{}\n"), "--output", "o", "--mapper", "touch ran"]
    assert "--report" in aiomr("run", *words, "--report", name, status=2).stderr
    assert entries() == ["folder.html", "in.json"] and Path("in.json").read_text() == "{}\n"


def test_a_suggested_replay_spares_the_report():
    words = ["--input", write("in", "a\n"), "--report", "r.json", "--mapper", "false"]
    assert "run --input in --mapper false --replay" in aiomr("run", *words, status=1).stderr


def test_the_page_stays_small_with_thousands_of_tasks():
    report = report_of("run", "--mapper", "seq 5000 >&2; cat", stdin=b"a\n")
    assert len(report["stderr"]) == 200 and report["stderr"][-1]["text"] == "5000"
    phase = report["steps"][0]["phases"][0]
    phase["attempts"] = [
        {**phase["attempts"][0], "slot": n % 64, "start": n // 64, "seconds": 0.9}
        for n in range(20_000)
    ]
    phase["attempts"][777]["outcome"] = "failed"
    report["seconds"] = 320
    report["steps"][0]["partition_shares"] = [1 / 9000] * 9000
    html = page(report)
    assert len(html) < 200_000 and html.count('<rect class="failed"') == 1


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes).get("class")))

    def handle_data(self, data):
        self.text += data


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_chromium_shows_users_markup_as_text(here):
    mapper = f'{FLAKY}; echo "{MARKUP}" >&2; echo "reporter:counter:<img>,<script>,1" >&2'
    words = ["--mapper", mapper, "--retries", 1, "--report", "r.html"]
    aiomr("run", *words, stdin=b"<img src=key>\t1\n" * 99)
    flags = CHROMIUM_FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={here}/profile", (here / "r.html").as_uri()]
    shown = Document(subprocess.run(command, capture_output=True, text=True, timeout=90).stdout)
    assert not {"script", "img", "link"} & {tag for tag, _ in shown.tags}
    assert {("rect", "failed"), ("rect", "map"), ("path", "cores")} <= {*shown.tags}
    assert shown.text.count(MARKUP) == 2 and "<img src=key>" in shown.text


def test_a_chains_report_names_the_step_of_each_phase(here):
    write("job.toml", "[[step]]\nmapper = 'cat'\n[[step]]\nreducer = 'cat'\n")
    aiomr("run", "--job=job.toml", "--report=r.html", stdin=b"a\n")
    page = (here / "r.html").read_text()
    assert "step 1 map" in page and "step 2 reduce" in page and "estimated from a sample" in page
