"""The variables through which Hadoop tells a task who it is."""

import os

from aiostream_mr.events import Task
from aiostream_mr.input.pieces import Split
from aiostream_mr.storage.files import InputFile

OLD_NAMES = {
    "mapreduce_job_id": "mapred_job_id",
    "mapreduce_map_input_file": "map_input_file",
    "mapreduce_map_input_length": "map_input_length",
    "mapreduce_map_input_start": "map_input_start",
    "mapreduce_task_attempt_id": "mapred_task_id",
    "mapreduce_task_id": "mapred_tip_id",
    "mapreduce_task_ismap": "mapred_task_is_map",
    "mapreduce_task_output_dir": "mapred_work_output_dir",
    "mapreduce_task_partition": "mapred_task_partition",
}
MAPS_VARIABLE, REDUCES_VARIABLE = "mapreduce_job_maps", "mapreduce_job_reduces"
OUTPUT_VARIABLE = "mapreduce_output_fileoutputformat_outputdir"
# Unbuffered Python scripts run many times slower, and an outer job's task variables would lie.
NOT_INHERITED = {"PYTHONUNBUFFERED", *OLD_NAMES, *OLD_NAMES.values()}


def inherited_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}


def file_uri(path: str) -> str:
    return f"file:{path}"


def input_uri(file: InputFile) -> str:
    return file.name if file.stored.remote else file_uri(file.path)


def task_id(job_id: str, task: Task) -> str:
    return f"{job_id.removeprefix('job_')}_{task.phase[0]}_{task.number:06d}"


def attempt_id(job_id: str, task: Task, attempt: int) -> str:
    return f"attempt_{task_id(job_id, task)}_{attempt}"


def job_variables(output_uri: str | None, maps: int, reducers: int) -> dict[str, str]:
    variables = {MAPS_VARIABLE: str(maps), REDUCES_VARIABLE: str(reducers)}
    return variables | ({OUTPUT_VARIABLE: output_uri} if output_uri else {})


def task_variables(
    job_id: str, task: Task, attempt: int, split: Split | None, side_folder: str | None
) -> dict[str, str]:
    phase, number = task
    values: dict[str, object] = {
        "mapreduce_job_id": job_id,
        "mapreduce_task_id": f"task_{task_id(job_id, task)}",
        "mapreduce_task_attempt_id": attempt_id(job_id, task, attempt),
        "mapreduce_task_partition": number,
        "mapreduce_task_ismap": "true" if phase == "map" else "false",
    }
    if side_folder:
        values["mapreduce_task_output_dir"] = file_uri(side_folder)
    if split and len(split.pieces) == 1:
        (piece,) = split.pieces
        values["mapreduce_map_input_file"] = input_uri(piece.file)
        values["mapreduce_map_input_start"] = piece.start
        if not piece.spool:  # A chunk's length is not known until it has been read.
            values["mapreduce_map_input_length"] = piece.length or piece.file.size
    return {
        alias: str(value) for name, value in values.items() for alias in (name, OLD_NAMES[name])
    }
