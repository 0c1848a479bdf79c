"""Whole scripts and mrjob jobs, run through the shim."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import SUM, WORDS, aiomr, write

COURSEWORK = """\
set -e
JAR=/usr/lib/hadoop-mapreduce/hadoop-streaming.jar
hdfs dfs -rm -r /output || true
hdfs dfs -rm -r -f input top
hdfs dfs -mkdir input
hdfs dfs -put *.txt input
hdfs dfs -put -f sum.sh /sum.sh
hadoop jar $JAR -D mapreduce.job.reduces=2 -files words.sh,hdfs:///sum.sh \\
    -input 'input/{a,b}*' -output /output -mapper 'sh words.sh' -reducer 'sh sum.sh'
yarn jar "$HADOOP_HOME"/share/hadoop/tools/lib/hadoop-streaming-*.jar \\
    -input hdfs://namenode:9000/output -output top -mapper cat -reducer 'sort -k2,2nr'
hadoop fs -test -e top/_SUCCESS
hadoop fs -cat 'top/part-*' > top.tsv
mapred streaming -input /output -output top || echo refused
mapred streaming -input /none -output /other || echo refused
"""
MRJOB = """\
from mrjob.job import MRJob
from mrjob.step import MRStep

class Ranking(MRJob):
    SORT_VALUES = True

    def words(self, _, line):
        for word in line.split():
            if word == "poison":
                raise ValueError("cannot digest " + word)
            self.increment_counter("ranking", "words")
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def by_count(self, word, counts):
        yield sum(counts), word

    def gather(self, count, words):
        yield count, list(words)

    def steps(self):
        first = MRStep(mapper=self.words, combiner=self.add, reducer=self.by_count)
        return [first, MRStep(reducer=self.gather)]

Ranking.run()
"""


def with_shim(home, *argv):
    aiomr("shim", home)
    home = Path(home).resolve()
    path = f"{home}/bin:{os.environ['PATH']}"
    env = {**os.environ, "HADOOP_HOME": str(home), "PATH": path, "TMPDIR": os.getcwd()}
    return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("home", ["shim", """it's "{a,b}" [1]*#\\"""])
def test_a_coursework_script_runs_as_it_is(here, home):
    write("a.txt", "to be or to\n")
    write("b.txt", "to be\n")
    write("words.sh", WORDS)
    write("sum.sh", SUM)

    done = with_shim(home, "bash", "-c", COURSEWORK)

    assert done.returncode == 0, done.stderr
    assert Path("top.tsv").read_text() == "to\t3\nbe\t2\nor\t1\n"
    assert done.stdout == "refused\nrefused\n"
    assert "Output directory: /output\n" in done.stderr
    assert "Output directory: top\n" in done.stderr
    assert "input /none:" in done.stderr
    assert "aiomr-hdfs" not in done.stderr


def run_mrjob(text):
    probe = subprocess.run([sys.executable, "-c", "import mrjob.job, mrjob.hadoop"])
    if probe.returncode:
        pytest.skip("mrjob is missing, or needs modules that this Python lacks")
    write("ranking.py", MRJOB)
    write("in.txt", text)
    options = ["--no-conf", "--python-bin", sys.executable]
    options += ["-D", "mapreduce.job.reduces=2"]
    return with_shim("shim", sys.executable, "ranking.py", "-r", "hadoop", *options, "in.txt")


def test_a_two_step_mrjob_job(here):
    done = run_mrjob("z y x z\nb a y c\n")
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.splitlines()) == ['1\t["a", "b", "c", "x"]', '2\t["y", "z"]']
    assert "\tranking\n\t\twords=8\n" in done.stderr


def test_a_failing_mrjob_job_shows_its_own_error(here):
    done = run_mrjob("some poison\n")
    assert done.returncode != 0
    assert "ValueError: cannot digest poison" in done.stderr.partition("Probable cause")[2]


def test_fs_is_said_to_be_ignored_only_without_the_shim(here):
    write("in", "a\n")
    job = "streaming -fs hdfs://namenode -input in -output out"
    through_shim = with_shim("shim", "bash", "-c", f"hdfs dfs -put in in && mapred {job}")
    assert through_shim.returncode == 0 and "is ignored" not in through_shim.stderr
    assert not Path("out").exists()
    direct = with_shim("shim", sys.executable, "-m", "aiostream_mr", *job.split())
    assert "-fs hdfs://namenode is ignored" in direct.stderr and Path("out").exists()
