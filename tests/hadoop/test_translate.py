"""Hadoop's command line, as far as the Job."""

import os
import pickle

import pytest
from support import write

from aiostream_mr.cli.commands import streaming
from aiostream_mr.errors import InputError, SettingsError
from aiostream_mr.hadoop.java.jvm import java_options
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.settings import Builtin
from aiostream_mr.hadoop.translate import translate

LIB = "org.apache.hadoop.mapred.lib."
NEW = "org.apache.hadoop.mapreduce."


@pytest.fixture(autouse=True)
def _input(here):
    write("in.txt", "a\n")


def translated(*words):
    return streaming.translated(["-input", "in.txt", "-output", "out", *words])


def settings(*words):
    return translated(*words).settings


def conf(name, *entries):
    body = "".join(
        f"<property><name>{key}</name><value>{value}</value><final>{final}</final></property>"
        for key, value, final in entries
    )
    return str(write(name, f"<configuration>{body}</configuration>"))


def test_precedence_does_not_depend_on_order():
    one = conf("1.xml", ("a", " 1 ", "true"), ("b", "1", "false"), ("c", "1", "true"))
    two = conf("2.xml", *((key, "2", "false") for key in "abcd"))
    found = settings(
        *("-numReduceTasks", "7", "-jobconf", "mapred.reduce.tasks=3", "-jobconf", "d=jobconf"),
        *("-Dc=D", "-D", "d=D", "-conf", one, "-conf", two, "-numReduceTasks", "9"),
    )
    assert [found.properties.get(key) for key in "abcd"] == [" 1 ", "2", "D", "jobconf"]
    assert pickle.loads(pickle.dumps(found)).reducers == 7


@pytest.mark.parametrize("order", [1, -1])
def test_the_current_name_beats_the_old_one(order):
    words = ["-Dmapreduce.job.name=new", "-Dmapred.job.name=old"][::order]
    exported = settings(*words).properties.exported()
    assert exported["mapreduce_job_name"] == "new" and "mapred_job_name" not in exported


def test_values_expand_and_empty_ones_unset(monkeypatch):
    monkeypatch.setenv("OUTER", "o")
    properties = Properties(
        {"a": "${b}/${nope}/${env.OUTER}/${env.NOPE:-z}", "b": "${c}", "c": "1"},
        {"mapred.reduce.tasks": "", "x": "${y}", "y": "${x}${x}"},
    )
    assert properties.get("a") == "1/${nope}/o/z"
    assert properties.int("mapreduce.job.reduces") == 1
    assert not properties.is_set("mapreduce.job.reduces")
    with pytest.raises(SettingsError, match="cycle"):
        properties.get("x")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-maper", "cat"], "did you mean -mapper"),
        (["-mapper", "grep", "a"], "unexpected argument 'a'"),
        (["-mapper", "-reducer", "cat"], "-mapper needs a value"),
        (["-mapper", ""], "command is empty"),
        (["-numReduceTasks", "-1"], "-numReduceTasks"),
        (["-Dmapred.output.compress=yes"], "compress must be true or false"),
        (["-input", "hdfs:///in"], "hdfs:///in is not on this machine"),
        (["-conf", "in.txt"], "not valid XML"),
        (["-mapper", "com.example.WordMapper"], "com.example.WordMapper is not built in"),
        (["-inputformat", "a.MyNLineInputFormat"], "nearest is NLineInputFormat"),
        (["--workers", "many"], "--workers"),
    ],
)
def test_bad_usage_names_its_cause(words, message):
    with pytest.raises(SettingsError, match=message):
        translated(*words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("""p --sep=':' a"b c"d '' x\\ y""", ["p", "--sep=", ":", "a", "b c", "d", "x\\", "y"]),
        ("p a\tb 'open ${user.name}+%41", ["p", "a\tb", "open ${user.name}+%41"]),
        ("cut -d | -f1", ["cut", "-d", "|", "-f1"]),
        ("p '|' sort", ["p", "|", "sort"]),
        ("p | in.txt", ["p", "|", "in.txt"]),
        ("p $HOME;x | sort -r", "p '$HOME;x' | sort -r"),
        ("map.R", ["map.R"]),
        ("InverseMapper", Builtin("InverseMapper")),
        (f"{NEW}Mapper", Builtin("IdentityMapper")),
        (f"{NEW}lib.map.TokenCounterMapper", Builtin("TokenCountMapper")),
    ],
)
def test_commands(text, expected):
    assert settings("-mapper", text).mapper == expected


def test_a_shipped_program_goes_by_its_base_name_in_every_stage():
    write("src/m.py", "#!/bin/sh\n")
    assert settings("-file", "src/m.py", "-mapper", "./src/m.py | src/m.py").mapper == "m.py | m.py"


def test_classes_and_commands_may_come_from_properties():
    found = settings(
        f"-Dmapred.partitioner.class={NEW}lib.partition.KeyFieldBasedPartitioner",
        "-Dmapred.output.format.class=SequenceFileOutputFormat",
        "-Dstream.map.streamprocessor=cut+-f%31",
        f"-Dmapred.reducer.class={LIB}LongSumReducer",
    )
    assert found.partitioner == "KeyFieldBasedPartitioner"
    assert found.output_format == "SequenceFileOutputFormat"
    assert (found.mapper, found.reducer) == (["cut", "-f1"], Builtin("LongSumReducer"))


def test_reduce_none_is_map_only():
    assert translated("-reduce", "NONE", "-numReduceTasks", "3").job.reducers == 0


def test_resources_come_from_our_flags_and_not_from_the_sort_buffer():
    job = translated("-Dio.sort.mb=1", "-Dmapred.local.dir=x,y", "--workers=3").job
    assert (job.memory, job.tmp_dir, job.workers) == (None, "x", 3)
    assert translated("-Dstream.tmpdir=x", "--tmp-dir", "z").job.tmp_dir == "z"


def test_a_caller_may_say_where_paths_are():
    words = ["-input", "hdfs:///in.txt", "-output", "hdfs:///out"]
    found = translate(words, ".", locate=lambda text, kind: text.removeprefix("hdfs:///"))
    assert found.job.output == "out"
    assert [file.path for file in found.settings.input_files] == [os.path.abspath("in.txt")]


def inputs(pattern, *words):
    for name in "a1", "a2", "b1", "_c", ".d", "*", "sub/e", "sub/_f":
        write(f"d/{name}", "")
    found = translate(["-input", pattern, "-output", "out", *words], ".").settings
    return " ".join(os.path.relpath(file.path, "d") for file in found.input_files)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("d/a1,d/a?", "a1 a1 a2"),
        ("d/{a{1,2},sub/e,none}", "a1 a2 sub/e"),
        ("d/[^a]1", "b1"),
        ("d/[a-b]1", "a1 b1"),
        ("d/\\*", "*"),
        ("d/*", "* a1 a2 b1 sub/e"),
        ("d/_c", "_c"),
    ],
)
def test_input_paths(pattern, expected):
    assert inputs(pattern) == expected


def test_subfolders_are_refused_read_or_skipped(here):
    with pytest.raises(InputError, match="subfolder"):
        inputs("d")
    assert inputs(f"file://{here}/d", "-Dmapred.input.dir.recursive=true") == "* a1 a2 b1 sub/e"
    skip = "-Dmapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs=true"
    assert inputs("d", skip) == "* a1 a2 b1"


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ("mapreduce.job.reducers=2", "did you mean mapreduce.job.reduces"),
        ("mapreduce.reduce.tasks=2", "did you mean mapreduce.job.reduces"),
        ("stream.num.map.output.key.field=2", "did you mean stream.num.map.output.key.fields"),
        ("mapred.text.key.comparator.options=-n", "KeyFieldBasedComparator"),
        ("mapred.linerecordreader.maxlength=9", "no line is skipped"),
        ("num.key.fields.for.partition=1", "-partitioner"),
        ("mapred.output.compression.codec=GzipCodec", "compress=true"),
        ("stream.map.output.field.separator=\\t", "no escapes"),
    ],
)
def test_a_useless_property_gets_one_warning_with_the_fix(setting, fix):
    (warning,) = translated("-D", setting).warnings
    assert setting.partition("=")[0] in warning and fix in warning


def test_words_that_key_options_ignore_get_a_warning():
    by_fields = "-partitioner", "KeyFieldBasedPartitioner"
    options = "-Dmapreduce.partition.keypartitioner.options=-k 1,1"
    assert translated(*by_fields, options).warnings == []
    (warning,) = translated(*by_fields, f"{options} -f k2").warnings
    assert warning.endswith("ignores -f k2")


def test_tuning_and_the_users_own_properties_pass_quietly():
    names = """mapreduce.map.memory.mb mapreduce.reduce.cpu.vcores mapred.job.queue.name my.job.name
        mapreduce.input.fileinputformat.split.minsize.per.node dfs.replication word_pattern
        mapreduce.map.output.compress mapreduce.job.running.map.limit mapreduce.job.tags"""
    assert translated(*(f"-D{name}=1" for name in names.split())).warnings == []


def test_tasks_do_not_see_the_credentials_of_a_jar():
    exported = settings("-Dtmpjars=s3://me:secret@bucket/a.jar").properties.exported()
    assert exported["tmpjars"] == "s3://bucket/a.jar"


@pytest.mark.parametrize("name", ["mapreduce.map.java.opts", "mapred.child.java.opts"])
def test_an_open_quote_in_java_options_names_its_own_property(name):
    with pytest.raises(SettingsError, match=f"{name} has a quote"):
        java_options(Properties({name: "-Da='b"}), "map")
