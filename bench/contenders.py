"""What a case is, and the bash command with which each contender runs it."""

import compileall
import importlib.util
import shlex
import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import NamedTuple

from bench import BenchError
from bench.datasets import Dataset

CHECKOUT = Path(__file__).resolve().parents[1]
PROGRAMS = Path(__file__).parent / "programs"
INSTALL_HINTS = {"aiomr": "pip install -e .", "sort": "GNU coreutils", "taskset": "util-linux"}


class Place(NamedTuple):
    """Where a case runs."""

    input: Path
    output: Path  # A folder of parts for aiomr, a file for its peers.
    scratch: Path
    cores: int


class Contender(NamedTuple):
    name: str
    command: Callable[["Case", Place], str]
    needs: tuple[str, ...] = ()  # Programs


class Case(NamedTuple):
    name: str
    data: Dataset
    mapper: str = ""
    reducer: str = ""
    peers: tuple[Contender, ...] = ()
    target: float | None = None  # How many times as fast as the best peer
    reducers: str = "auto"
    flags: tuple[str, ...] = ()  # For aiomr alone
    sort_keys: str = ""  # For the peers, when whole lines, their fastest order, will not do
    memory: str = ""  # A budget for everyone. Peak memory and scratch are then reported.
    stdin: bool = False
    open_files: int = 0
    cores: int = 0  # Pins the case to this many.
    floor: bool = False
    least_repeats: int = 1
    library: str = ""  # Through this function of the library, on stock asyncio
    cluster: str = ""  # On two Dask workers of one thread and this much memory each
    hadoop: bool = False  # Through Hadoop's flags, whose parts are hashed rather than in order
    pipes: str = ""  # A C++ source in programs/, for `aiomr pipes`
    java: bool = False  # The mapper and reducer are classes of programs/WordCount.java
    shell: str = ""  # A pipeline for `aiomr sh`, in which $IN is the input
    cached: bool = False  # With --cache, which has all files but the last
    sort_command: bool = False  # Through `aiomr sort`
    checkout: Path | None = None  # Whose aiomr to run, instead of the installed one


def quote(path: Path | str) -> str:
    return shlex.quote(str(path))


def python(script: str) -> str:
    # A `python3` on PATH may be a version manager's shim, which takes longer than a short task.
    return f"{quote(sys.executable)} {quote(PROGRAMS / script)}"


def mawk(script: str) -> str:
    return f"mawk -f {quote(PROGRAMS / script)}"


def pipeline(*stages: str) -> str:
    return " | ".join(filter(None, stages))


def read(case: Case, place: Place) -> str:
    files = quote(place.input) + ("/*" if case.data.files > 1 else "")
    if case.data.bzipped:
        return f"{find('lbzip2')} -dc {files}"
    return f"gzip -dc {files}" if case.data.gzipped else f"cat {files}"


def sort(case: Case, place: Place, options: str = "") -> str:
    keys = case.sort_keys and f"-t$'\\t' {case.sort_keys}"
    return " ".join(filter(None, ["sort", options, keys, "-T", quote(place.scratch)]))


def big_sort(case: Case, place: Place) -> str:
    return sort(case, place, f"-S{case.memory or '2G'} --parallel={place.cores}")


def launcher(case: Case) -> list[str]:
    # -P keeps the current folder, which may be another checkout, off the path.
    return [sys.executable, "-P", "-m", "aiostream_mr"] if case.checkout else [find("aiomr")]


def in_checkout(case: Case, command: str) -> str:
    return f"export PYTHONPATH={quote(case.checkout)} && {command}" if case.checkout else command


def run_streaming(case: Case, place: Place) -> str:
    options = {
        "-input": str(place.input),
        "-mapper": case.mapper,
        "-reducer": case.reducer,
        "-numReduceTasks": str(place.cores) if case.reducers == "auto" else case.reducers,
        "--tmp-dir": str(place.scratch),
        "-output": str(place.output),
    }
    words = [word for flag, value in options.items() if value for word in (flag, value)]
    return "exec " + shlex.join([*launcher(case), "streaming", *case.flags, *words])


def run_pipes(case: Case, place: Place) -> str:
    """Compile the program now, so that this is not timed."""
    # The C++ library is compiled in, so each checkout needs a program of its own.
    tag = zlib.crc32(bytes(case.checkout or Path()))
    program = place.input.with_name(f"{Path(case.pipes).stem}-pipes-{tag:08x}")
    compiler = shlex.join([find("g++"), "-O2", str(PROGRAMS / case.pipes), "-o", str(program)])
    flags = shlex.join([*launcher(case), "pipes", "--cxxflags"])
    if subprocess.call(in_checkout(case, f"{compiler} $({flags})"), shell=True):
        raise BenchError(f"{case.pipes} did not compile")
    options = {
        "-input": str(place.input),
        "-program": str(program),
        "-inputformat": "TextInputFormat",
        "-writer": "TextOutputFormat",
        "-reduces": str(place.cores),
        "--tmp-dir": str(place.scratch),
        "-output": str(place.output),
    }
    words = [word for option in options.items() for word in option]
    return "exec " + shlex.join([*launcher(case), "pipes", *words])


def java_classes(place: Place) -> tuple[Path, str]:
    """Compile them now, so that this is not timed. Return their folder, and Hadoop's jars."""
    from aiostream_mr.errors import SettingsError
    from aiostream_mr.hadoop.java.installation import find_java, find_javac, hadoop_class_path

    try:
        javac, jars = find_javac(find_java()) or find("javac"), ":".join(hadoop_class_path("."))
    except SettingsError as error:
        raise BenchError(str(error)) from None
    folder = place.input.with_name("java-classes")
    if subprocess.call([javac, "-cp", jars, "-d", folder, *PROGRAMS.glob("*.java")]):
        raise BenchError("the Java classes did not compile")
    return folder, jars


def run_local_hadoop(case: Case, place: Place) -> str:
    """With a task on each core, splits to match, and a sort buffer that never spills early."""
    from aiostream_mr.hadoop.java.installation import find_java

    folder, jars = java_classes(place)
    properties = {
        "mapreduce.input.fileinputformat.inputdir": place.input,
        "mapreduce.output.fileoutputformat.outputdir": place.output,
        "mapred.mapper.class": case.mapper,
        "mapred.combiner.class": case.reducer,
        "mapred.reducer.class": case.reducer,
        "mapreduce.job.output.key.class": "org.apache.hadoop.io.Text",
        "mapreduce.job.output.value.class": "org.apache.hadoop.io.IntWritable",
        "mapreduce.job.reduces": place.cores,
        "mapreduce.input.fileinputformat.split.minsize": place.input.stat().st_size // place.cores,
        "mapreduce.job.maps": place.cores,
        "mapreduce.local.map.tasks.maximum": place.cores,
        "mapreduce.local.reduce.tasks.maximum": place.cores,
        "mapreduce.task.io.sort.mb": 400,
        "hadoop.tmp.dir": place.scratch,
        "mapreduce.jobtracker.staging.root.dir": place.scratch,
    }
    words = [f"{name}={value}" for name, value in properties.items()]
    argv = [find_java(), "-cp", f"{folder}:{jars}", "LocalRunner", *words, "--"]
    return f"exec {shlex.join(argv)}"


def run_aiomr(case: Case, place: Place) -> str:
    if case.library:
        words = [case.library, str(place.input), str(place.output), case.mapper, case.reducer]
        return f"exec {python('library_job.py')} {shlex.join(words)}"
    if case.shell:
        words = [*launcher(case), "sh", f"--tmp-dir={place.scratch}", case.shell]
        return f"IN={quote(place.input)} exec {shlex.join(words)} > {quote(place.output)}"
    if case.sort_command:
        return on_file(lambda *_: f"{shlex.join(launcher(case))} sort -T {quote(place.scratch)}")(
            case, place
        )
    if case.cached:
        flags = (*case.flags, f"--cache={place.scratch / 'cache'}")
        # An empty launch folder, since this checkout may be in use.
        job = run_aiomr(case._replace(cached=False, flags=flags), place)
        return f"cd {quote(place.scratch)} && {job}"
    if case.pipes:
        return run_pipes(case, place)
    if case.java:
        flags = ("-libjars", str(java_classes(place)[0]), "-combiner", case.reducer)
        return run_streaming(case._replace(flags=(*case.flags, *flags)), place)
    if case.hadoop:
        return run_streaming(case, place)
    options = {
        "--input": "" if case.stdin else str(place.input),
        "--mapper": case.mapper,
        "--reducer": case.reducer,
        "--reducers": case.reducers,
        "--memory": case.memory,
        "--tmp-dir": str(place.scratch),
        "--output": str(place.output),
    }
    words = [word for flag, value in options.items() if value for word in (flag, value)]
    # With `exec`, the process whose memory is watched is the engine itself.
    command = "exec " + shlex.join([*launcher(case), "run", *words, *case.flags])
    return f"{command} < <({read(case, place)})" if case.stdin else command


def through(sorter: Callable[[Case, Place], str]) -> Callable[[Case, Place], str]:
    def run(case: Case, place: Place) -> str:
        stages = pipeline(read(case, place), case.mapper, sorter(case, place), case.reducer)
        return f"{stages} > {quote(place.output)}"

    return run


def run_parallel(case: Case, place: Place) -> str:
    each = pipeline(case.mapper, sort(case, place, "--parallel=1"))
    runs = (
        f"parallel -j{place.cores} --pipepart -a {quote(place.input)} --block -1"
        f" --tmpdir {quote(place.scratch)} --files {quote(each)}"
    )
    merge = pipeline(sort(case, place, "-m") + " $runs", case.reducer)
    return f"IFS=$'\\n'; runs=$({runs}) && {merge} > {quote(place.output)}"


def on_file(program: Callable[[Case, Place], str]) -> Callable[[Case, Place], str]:
    def run(case: Case, place: Place) -> str:
        return f"exec {program(case, place)} {quote(place.input)} > {quote(place.output)}"

    return run


def run_bash(case: Case, place: Place) -> str:
    variables = f"IN={quote(place.input)} TMPDIR={quote(place.scratch)}"
    return f"{variables} exec bash -c {quote(case.shell)} > {quote(place.output)}"


def run_duckdb(script: str, case: Case, place: Place) -> str:
    if importlib.util.find_spec("duckdb") is None:
        raise BenchError("DuckDB is not installed: pip install -e '.[bench]'")
    return f"exec {python(script)} {shlex.join(map(str, place))}"


AIOMR = Contender("aiomr", lambda case, place: in_checkout(case, run_aiomr(case, place)))
PLAIN = Contender("plain", through(sort), ("sort",))
BIG_SORT = Contender("big sort", through(big_sort), ("sort",))
PARALLEL = Contender("parallel", run_parallel, ("sort", "parallel"))
GNU_SORT = Contender("GNU sort", on_file(big_sort), ("sort",))
DUCKDB = Contender("DuckDB", partial(run_duckdb, "duckdb_sort.py"))
GROUP_BY = Contender("DuckDB", partial(run_duckdb, "duckdb_group_by.py"))
DECODED = Contender(
    "lbzip2", lambda case, place: f"{read(case, place)} | {case.mapper} > {quote(place.output)}"
)
LOCAL_HADOOP = Contender("local Hadoop", run_local_hadoop)
BASH = Contender("bash", run_bash)
MAPPER_ALONE = Contender("program alone", on_file(lambda case, place: case.mapper))


def aiomr_on(plain: Case) -> Contender:
    """aiomr running a plainer job with the same output, to show what a feature costs."""
    return Contender("plain job", lambda case, place: run_aiomr(plain, place))


def parallel_on_files(mapper: str) -> Contender:
    """GNU parallel at its best for a slow start: one mapper for each core, fed several files."""

    def run(case: Case, place: Place) -> str:
        each = quote(f"cat {{}} | {mapper}")
        mappers = f"parallel -j{place.cores} -X {each} ::: {quote(place.input)}/*"
        return f"{pipeline(mappers, big_sort(case, place))} > {quote(place.output)}"

    return Contender("parallel", run, ("sort", "parallel"))


def against(case: Case, other: Path) -> Case:
    """Race this checkout against another alone. Both start alike, through PYTHONPATH."""
    if case.cluster:
        raise BenchError("--against cannot race on a cluster, whose workers run one checkout")
    peer = Contender("other aiomr", lambda it, at: AIOMR.command(it._replace(checkout=other), at))
    return case._replace(checkout=CHECKOUT, peers=(peer,), target=None, floor=False)


def ready_checkout(checkout: Path) -> None:
    """Check that a checkout is built, and cache its bytecode so that no round pays for that."""
    package = checkout / "aiostream_mr"
    # Python would quietly fall back on the installed package, or on a kernel's source.
    if not (package / "__init__.py").is_file():
        raise BenchError(f"{checkout} is not a checkout of aiomr")
    if not any(package.rglob(f"*{EXTENSION_SUFFIXES[0]}")):
        build = f"cd {quote(checkout)} && {quote(sys.executable)} setup.py build_ext -i"
        raise BenchError(f"{checkout} is not built for this Python: {build}")
    compileall.compile_dir(package, quiet=2)


def find(program: str) -> str:
    path = shutil.which(program, path=Path(sys.executable).parent) or shutil.which(program)
    if path is None:
        hint = INSTALL_HINTS.get(program, f"the package {program}")
        raise BenchError(f"{program} is not installed; it comes with {hint}")
    return path


def command_line(contender: Contender, case: Case, place: Place, cpus: list[int]) -> str:
    """Return the contender's command under the case's limits, if its programs are installed."""
    stages = [shlex.split(stage)[0] for stage in (case.mapper, case.reducer) if " " in stage]
    for program in (*contender.needs, *stages):
        find(program)
    command = contender.command(case, place)
    if case.open_files:
        command = f"ulimit -n {case.open_files} && {command}"
    if case.cores:
        pinned = ",".join(map(str, cpus[: case.cores]))
        command = f"exec {find('taskset')} -c {pinned} bash -o pipefail -c {quote(command)}"
    return command
