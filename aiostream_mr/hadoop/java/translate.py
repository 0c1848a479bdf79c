"""Turns a Streaming job that names Java classes into one that runs them."""

import os
from dataclasses import replace
from functools import partial

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.java.protocol import JavaProtocol
from aiostream_mr.hadoop.settings import Settings
from aiostream_mr.job import Job, Shipped
from aiostream_mr.urls import bare, is_remote

_GROUPINGS = (
    "mapreduce.job.output.group.comparator.class",
    "mapreduce.job.combiner.group.comparator.class",
)
_COMMITTER = "mapred.output.committer.class"


def with_java(job: Job, settings: Settings, libjars: list[str]) -> Job:
    names, properties = settings.java_classes, settings.properties
    if names.keys() & {"combiner", "reducer"}:
        # In Hadoop, the one that is built in groups equal keys just as having none does.
        for name in filter(None, map(properties.get, _GROUPINGS)):
            classes.resolve("comparator", name)
    committer = properties.get(_COMMITTER)
    if committer and committer != f"{classes.HADOOP}mapred.FileOutputCommitter":
        raise SettingsError(f"aiomr commits the output itself, and cannot run {committer}")
    if "inputformat" in names:
        for url in filter(is_remote, job.input_patterns):
            raise SettingsError(f"{names['inputformat']} reads local files, and not {bare(url)}")
    local = [path for path in libjars if not is_remote(path)]
    for path in local:
        if not os.path.exists(path):
            raise SettingsError(f"-libjars {path} does not exist")
    remote = [
        Shipped(url, f"lib/{os.path.basename(bare(url))}") for url in libjars if is_remote(url)
    ]
    return replace(
        job, files=[*job.files, *remote], protocol=partial(JavaProtocol, settings, local)
    )
