"""The docs' examples run and print what they show, and their links lead somewhere.

The README, the tutorial and each recipe are followed from top to bottom in a folder of their own:

| Block                     | Is                                                        |
| sh                        | Run by bash, and must succeed unless it is in `FAILING`   |
| python, from `# name.py`  | Saved under that name, for a later command to use         |
| any other python          | Run                                                       |
| text                      | The stdout of the block before. With none, that is empty. |
| text stderr               | Its stderr. With none, that is not compared.              |

In shown output, `...` is any text within a line, or any lines if it stands alone.
On the other pages, every Python block runs by itself in an empty folder.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parent.parent
README, TUTORIAL, RECIPES = ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/recipes.md"
FOLLOWED = [README, TUTORIAL, RECIPES]
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]

BLOCK = re.compile(r"^(?P<indent> *)```(?P<kind>[^\n]*)\n(?P<text>.*?)^\1```$", re.M | re.S)
FILE_NAME = re.compile(r"# (\w+)\.py\n")
SET_UP = re.compile(r"(pip install \.|make demo|make test)( +#.*)?")
FAILING = ["--combiner 'python3 mean.py'", "'/cart timeout'"]  # The tutorial's two mistakes.
SHOWN_PORT = "8080"


@dataclass
class Step:
    kind: str
    text: str
    shown: dict[str, str] = field(default_factory=dict)


def steps_of(text):
    """Return the blocks to act on, each with its output. Refuse any that would go untested."""
    prose = BLOCK.sub("", text)
    assert not re.search(r"```|~~~|<pre|\n\n(    |\t)", prose), "a block is not fenced with ```"
    steps = []
    for block in BLOCK.finditer(text):
        kind, body = block["kind"], block["text"]
        if kind in ("text", "text stderr"):
            assert steps and steps[-1].kind in ("sh", "python"), f"nothing prints:\n{body}"
            assert kind not in steps[-1].shown, f"nothing prints:\n{body}"
            steps[-1].shown[kind] = body
        elif kind == "sh" and all(map(SET_UP.fullmatch, body.splitlines())):
            steps.append(Step("set-up", body))
        elif kind == "python" and FILE_NAME.match(body):
            steps.append(Step("file", body))
        else:
            assert kind in ("sh", "python"), f"a block of kind {kind!r} is not run:\n{body}"
            steps.append(Step(kind, body))
    for number, step in enumerate(steps):
        if step.kind == "file":
            name = FILE_NAME.match(step.text)[1]
            later = "".join(each.text for each in steps[number:] if each.kind == "sh")
            assert f"{name}.py" in later or f"py:{name}:" in later, f"nothing runs {name}.py"
    return steps


def is_shown(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*"
        if line.strip() == "..."
        else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def execute(argv, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        argv,
        cwd=folder,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=60)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # A server may be in the background.
            raise
    return process.returncode, stdout, stderr


def follow(text, folder):
    port = free_port()
    for step in steps_of(text):
        code = step.text.replace(SHOWN_PORT, port)
        if step.kind == "file":
            (folder / f"{FILE_NAME.match(code)[1]}.py").write_text(code)
        elif step.kind != "set-up":
            bash = ["bash", "-e", "-o", "pipefail"]
            program = bash if step.kind == "sh" else [sys.executable, "-W", "error"]
            status, stdout, stderr = execute([*program, "-c", code], folder)
            story = f"{code}\nstatus: {status}\nstdout:\n{stdout}\nstderr:\n{stderr}"
            assert status == (1 if any(part in code for part in FAILING) else 0), story
            assert is_shown(step.shown.get("text", ""), stdout), story
            if "text stderr" in step.shown:
                assert is_shown(step.shown["text stderr"], stderr), story


def test_the_readme_works_in_a_clone(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    follow(README.read_text(), tmp_path)


def test_the_readme_names_real_make_targets():
    named = set(re.findall(r"^make (\S+)", README.read_text(), re.M))
    assert named and named <= set(re.findall(r"^(\S+):", (ROOT / "Makefile").read_text(), re.M))


def test_the_tutorial_works_from_start_to_end(tmp_path):
    follow(TUTORIAL.read_text(), tmp_path)
    assert "timeouts" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "recipe",
    re.split(r"^## ", RECIPES.read_text(), flags=re.M),
    ids=lambda recipe: "-".join(re.findall(r"\w+", recipe.splitlines()[0].lower())),
)
def test_a_recipe_works_in_an_empty_folder(recipe, tmp_path):
    follow(recipe, tmp_path)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("Run it:\n\n    echo a\n", "not fenced"),
        ("```sh\necho a\n", "not fenced"),
        ("```console\n$ echo a\n```\n", "is not run"),
        ("```\necho a\n```\n", "is not run"),
        ("```text\necho a\n```\n", "nothing prints"),
        ("```python\n# unused.py\n```\n", "nothing runs"),
        ("```sh\necho a\n```\n", "stdout:\n *a"),
        ("```sh\necho a\n```\n```text\nb\n```\n", "stdout:\n *a"),
        ("```sh\necho a >&2\n```\n```text stderr\nb\n```\n", "stderr:\n *a"),
        ("```sh\nfalse | cat\ntrue\n```\n", "status: 1"),
    ],
)
def test_a_block_that_is_wrong_or_not_run_is_noticed(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path)


def python_blocks():
    for page in PAGES:
        if page not in FOLLOWED:
            blocks = [each for each in BLOCK.finditer(page.read_text()) if each["kind"] == "python"]
            for number, block in enumerate(blocks, 1):
                yield pytest.param(textwrap.dedent(block["text"]), id=f"{page.name}-{number}")


@pytest.mark.parametrize("code", list(python_blocks()))
def test_a_python_block_runs(code, tmp_path):
    (tmp_path / "example.py").write_text(code)
    argv = [sys.executable, "-W", "error", "example.py"]
    done = subprocess.run(argv, cwd=tmp_path, input="", capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr


def links(page):
    """Yield each relative link as a path and an anchor, which may be empty."""
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for target in re.findall(r"\]\(([^)\s]+)\)", prose):
        if not re.match(r"[a-z]+:", target):
            path, _, anchor = unquote(target).partition("#")
            yield (page.parent / path if path else page), anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and path.suffix == ".md" and anchor not in anchors(path))
    ]
    assert not broken


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {page.resolve() for page in PAGES if page != index} <= {
        path.resolve() for path, _ in links(index)
    }
