"""Users' own classes, against Hadoop's LocalJobRunner from the same jars."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from support import aiomr, entries, parts, write

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.java.installation import find_java, find_javac, hadoop_class_path

pytestmark = pytest.mark.xdist_group("java")

ROOT = Path(__file__).parents[2]
SOURCES = Path(__file__).with_name("java_classes")
IO, MAPRED = "org.apache.hadoop.io.", "org.apache.hadoop.mapred."
QUICK = "-XX:TieredStopAtLevel=1"
PROPERTIES = {
    "mapper": "mapred.mapper.class",
    "combiner": "mapred.combiner.class",
    "reducer": "mapred.reducer.class",
    "partitioner": "mapred.partitioner.class",
    "inputformat": "mapred.input.format.class",
    "outputformat": "mapred.output.format.class",
    "numReduceTasks": "mapreduce.job.reduces",
}
# The options, the types that only Hadoop must be told, and what only aiomr is given.
JOBS = {
    "every role": (
        "inputformat WholeFile mapper Words combiner Sum partitioner ByValue reducer Sum "
        "outputformat ByKey numReduceTasks 3",
        "Text IntWritable",
        [],
    ),
    "between commands": (
        "inputformat WholeFile partitioner ByValue outputformat ByKey numReduceTasks 3",
        "Text Text",
        ["-mapper", "cat", "-reducer", "cat"],
    ),
    "with built-in classes": (
        f"inputformat Packed mapper {MAPRED}lib.TokenCountMapper partitioner ByValue "
        f"combiner {MAPRED}lib.LongSumReducer reducer {MAPRED}lib.LongSumReducer numReduceTasks 3",
        "Text LongWritable",
        [],
    ),
    "side files": (
        "mapper Numbers reducer First numReduceTasks 2",
        "VLongWritable DoubleWritable",
        [],
    ),
    "map only": ("mapper Words outputformat Direct numReduceTasks 0", "Text IntWritable", []),
}


def options_of(text):
    words = text.split()
    named = (f"demo.Jobs${word}" if word.isalpha() else word for word in words[1::2])
    return dict(zip(words[::2], named, strict=True))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the classes, their jar, an input, and a cache for the bridge."""
    give_up = pytest.fail if os.environ.get("REQUIRE_JAVA") else pytest.skip
    try:
        java, jars = find_java(), hadoop_class_path(".")
    except SettingsError as error:
        give_up(str(error))
    if not (javac := find_javac(java)):
        give_up("the tests' classes need `javac`: install a JDK")
    folder = tmp_path_factory.mktemp("java")
    sources = [*SOURCES.glob("*.java"), ROOT / "bench/programs/LocalRunner.java"]
    argv = [javac, f"-J{QUICK}", "-cp", ":".join(jars), "-d", folder / "classes", *sources]
    subprocess.run(argv, check=True)
    with ZipFile(folder / "jobs.jar", "w") as jar:
        for path in (folder / "classes").rglob("*.class"):
            jar.write(path, path.relative_to(folder / "classes"))
    write(folder / "in/a", "".join(f"w{n % 4999} é{n % 7} abc\n" for n in range(20_000)))
    write(folder / "in/b", "the cat\nthe hat and the cat\nüber\n" + "x" * 40_000 + "\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="module")
def hadoop_counters(built):
    """Run every job on Hadoop, into a folder of its name."""
    words = []
    for name, (text, types, _) in JOBS.items():
        key, value = types.split()
        words += [f"{PROPERTIES[option]}={given}" for option, given in options_of(text).items()]
        words += [f"mapred.output.key.class={IO}{key}", f"mapred.output.value.class={IO}{value}"]
        words += ["mapred.input.dir=in", f"mapred.output.dir={name}", "io.sort.mb=5"]
        words += [f"hadoop.tmp.dir={built}/tmp", f"mapreduce.jobtracker.staging.root.dir={built}"]
        words += ["--"]
    class_path = ":".join(["classes", *hadoop_class_path(".")])
    argv = [find_java(), QUICK, "-cp", class_path, "LocalRunner", *words]
    done = subprocess.run(argv, cwd=built, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return dict(zip(JOBS, done.stdout.splitlines(), strict=True))


@pytest.fixture
def stream(built, here):
    def run(*words, libjars=built / "jobs.jar", **options):
        usual = ["-output", "out", "--workers=1", f"-Dmapred.child.java.opts={QUICK}"]
        jars = ["-libjars", libjars] if libjars else []
        return aiomr("streaming", *usual, *jars, *words, **options).stderr

    return run


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.mark.parametrize("name", JOBS)
def test_classes_write_and_count_what_they_do_in_hadoop(name, built, hadoop_counters, stream):
    text, _, own = JOBS[name]
    words = [word for option, given in options_of(text).items() for word in (f"-{option}", given)]

    log = stream("-input", built / "in", *words, *own, env={"LC_ALL": "C"})

    expected = {path: data for path, data in tree(built / name).items() if ".crc" not in path}
    assert tree("out") == expected and len(expected) > 2
    wanted = (
        "LINES|bytes|Map (?:in|out)put (?:records|bytes)|Reduce (?:output records|input groups)"
    )
    theirs = re.findall(rf"\.({wanted}):(\d+)", hadoop_counters[name])
    assert sorted(re.findall(rf"\t({wanted})=(\d+)", log)) == sorted(theirs)


OBEY = ("-input", "in", "-mapper", "demo.Jobs$Obey", "-reducer", "NONE")


def test_one_jvm_serves_tasks_that_get_their_conf_files_and_native_libraries(built, stream):
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", "x.so", SOURCES / "answer.c"], check=True)
    write("in/a", "conf\nfile\nnative\ntasks\n")
    write("in/b", "conf\ntasks\n")
    files = f"{write('note', 'hello')}#shipped,x.so#libanswer.so"
    classes = (built / "classes/demo").iterdir()

    log = stream(*OBEY, "-Dmy.setting=é", "-files", files, "-file", *classes, libjars=None)

    first, second = "conf\té a\nfile\thello\nnative\t42\ntasks\t1\n", "conf\té b\ntasks\t2\n"
    assert parts() == [first.encode(), second.encode()]
    assert "from Java" in log and "from C" in log


def test_an_exception_is_the_cause_of_the_failure(stream):
    write("in", "throw\n")

    log = stream(*OBEY, status=1)

    assert "the mapper threw java.lang.IllegalStateException: no good" in log
    assert "at demo.Jobs$Obey.map" in log and entries() == ["in"]


def test_an_exit_and_a_hang_are_retried_and_count_nothing(stream):
    write("in", "first\nexit once\nhang once\n")

    log = stream(*OBEY, "--retries=5", "--timeout=2", "-Dmapreduce.job.jvm.numtasks=1")

    assert parts() == [b"first\t\nexit once\t\nhang once\t\n"] and "\tlines=3" in log


def test_resume_redoes_tasks_once_the_jar_has_changed(built, stream):
    write("in/a", "the larger file goes first\n")
    write("in/b", "fine\n")
    jar = shutil.copy(built / "jobs.jar", write("lib/jobs.jar", ""))
    job = (*OBEY[:4], "-reducer", "false", "--resume")

    stream(*job, libjars=jar, status=1)
    assert "reused 2 of 2 map" in stream(*job, libjars=jar, status=1)
    with ZipFile(jar, "a") as changed:
        changed.writestr("more", "")
    assert "reused" not in stream(*job, libjars=jar, status=1)


def test_the_shim_runs_a_class_that_has_the_name_of_a_built_in_one(built, here):
    aiomr("shim", "home")
    write("home/aiomr-hdfs/in", "tasks\n")
    class_path = ":".join([str(built / "jobs.jar"), *hadoop_class_path(".")])
    job = "jar hadoop-streaming.jar -input /in -output /out -mapper InverseMapper -reducer cat"
    env = {**os.environ, "HADOOP_CLASSPATH": class_path, "HADOOP_HOME": "home"}

    subprocess.run(["home/bin/hadoop", *job.split()], env=env, check=True)

    assert parts("home/aiomr-hdfs/out") == [b"tasks\t1\n"]


def test_the_example_files_words_by_length(built, here):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "JAVA_TOOL_OPTIONS": QUICK}

    subprocess.run([ROOT / "examples/java_classes/run.sh", "out"], env=env, check=True)

    words = set((ROOT / "examples/wordcount/sample.txt").read_text().split())
    assert Path("out/3/part-00000").read_text().split() == sorted(w for w in words if len(w) == 3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-mapper demo.Jobs$NewApi", "NewApi is written for the new org.apache.hadoop.mapreduce"),
        ("-mapper demo.Jobs$OwnKeys", "the keys of the mapper demo.Jobs$OwnKeys are demo.Jobs$Own"),
        ("-reducer demo.Absent", "demo.Absent is not built in, and it is not in -libjars"),
        ("-Dmapred.output.key.comparator.class=demo.Order", "demo.Order is not built in"),
        ("-reducer demo.Jobs$Sum -Dmapred.output.value.groupfn.class=demo.Group", "demo.Group"),
        ("-reducer demo.Jobs$Sum --cluster=unused", "--cluster runs no Java"),
        ("-reducer demo.Jobs$Sum -libjars absent.jar", "absent.jar does not exist"),
    ],
)
def test_what_cannot_run_is_refused_by_name(stream, words, message):
    log = stream("-input", write("in", "a\n"), *words.split(), status=1)

    assert message in log and "Running job" not in log and entries() == ["in"]


def test_a_missing_piece_is_named_with_how_to_get_it(here):
    job = ("streaming", "-input", write("in", "a\n"), "-output", "out", "-mapper", "demo.Words")
    jars = str(write("lib/hadoop-client-api-3.jar", "jar"))
    env = {"PATH": str(here / "bin"), "JAVA_HOME": "", "XDG_CACHE_HOME": str(here / "cache")}

    def complaint(**more):
        return aiomr(*job, env={**env, "HADOOP_CLASSPATH": jars, **more}, status=1).stderr

    assert "need `java`, which is not on PATH. Install a JDK" in complaint()
    assert "has no bin/java" in complaint(JAVA_HOME=str(here))
    write("bin/java", "").chmod(0o755)
    assert "comes with no `javac`" in complaint()
    hidden = str(write("hide/pyspark.py", "").parent)
    assert "pip install pyspark" in complaint(
        HADOOP_CLASSPATH=".", HADOOP_HOME="", PYTHONPATH=hidden
    )


def test_a_job_that_names_no_class_never_looks_for_java(here):
    job = ("-input", write("in", "a\n"), "-output", "out", "-libjars", "absent.jar")
    env = {"JAVA_HOME": "absent", "HADOOP_CLASSPATH": "lib/*", "PYTHONPROFILEIMPORTTIME": "1"}

    log = aiomr("streaming", *job, "-mapper", "InverseMapper", "-reducer", "cat", env=env).stderr

    assert "hadoop.translate" in log and "hadoop.java" not in log
