"""The class path and the JobConf that a job's classes are given."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.class_path import SUFFIXES
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.property_names import COMPRESS, DEFAULTS, INPUT_DIR
from aiostream_mr.job import Job, Shipped


def _shipped(job: Job) -> list[Shipped]:
    """`-file` ships a jar or a class under two names, of which one will do."""
    files = [file for file in job.files if isinstance(file, Shipped)]
    names = {file.name for file in files}
    copies = {f"{folder}/{name}" for folder in ("lib", "classes") for name in names}
    return [file for file in files if file.name not in copies]


def shipped_classes(job: Job, folder: str) -> list[str]:
    return [os.path.join(folder, f.name) for f in _shipped(job) if f.name.endswith(SUFFIXES)]


def job_conf(job: Job, properties: Properties, folder: str) -> dict[str, str]:
    conf = {**DEFAULTS, **dict(properties.items()), "fs.defaultFS": "file:///"}
    conf.pop("mapred.output.committer.class", None)
    if codec := classes.find("codec", conf[f"{COMPRESS}.codec"]):
        conf[f"{COMPRESS}.codec"] = f"{classes.HADOOP}io.compress.{codec}"
    paths = (os.path.normpath(job.resolve(pattern)) for pattern in job.input_patterns)
    if not any("://" in pattern for pattern in job.input_patterns):
        conf[INPUT_DIR] = ",".join(
            "file:" + path.replace("\\", "\\\\").replace(",", "\\,") for path in paths
        )
    for kind, is_unpacked in ("files", False), ("archives", True):
        if names := [file.name for file in _shipped(job) if file.unpack == is_unpacked]:
            places = {name: os.path.join(folder, name) for name in names}
            uris = (
                f"file:{quote(os.fsencode(path))}#{quote(name)}" for name, path in places.items()
            )
            conf[f"mapreduce.job.cache.{kind}"] = ",".join(uris)
            conf[f"mapreduce.job.cache.local.{kind}"] = ",".join(places.values())
    return conf


def file_stamps(class_path: list[str]) -> Iterator[tuple[object, ...]]:
    """Yield the size and times of each jar and class, so that --resume sees a rebuild."""
    for entry in map(Path, class_path):
        for path in sorted(entry.rglob("*.class")) if entry.is_dir() else [entry]:
            if path.exists():
                status = path.stat()
                yield str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
