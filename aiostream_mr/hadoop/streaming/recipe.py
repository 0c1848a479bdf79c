"""Which of a Hadoop job's settings can change each phase's output.

Tasks see every property, so all count but those listed here. These count too if a script
mentions their variable.
"""

import re

from aiostream_mr.engine.protocol import Recipe
from aiostream_mr.events import Phase
from aiostream_mr.hadoop.property_names import COMMAND_PROPERTIES, INPUT_DIR
from aiostream_mr.hadoop.settings import Builtin, Settings

_RESOURCES_AND_FAULTS = re.compile(
    r"mapreduce\.(map|reduce)\.(maxattempts|speculative|memory\.mb|cpu\.vcores|java\.opts"
    r"|debug\.script|skip\..*|sort\..*|shuffle\..*|output\.compress.*)"
    r"|mapreduce\.task\.(timeout|io\.sort\..*)"
    r"|mapreduce\.job\.(name|priority|queuename|jvm\.numtasks|reduce\.slowstart\..*)"
    r"|mapreduce\.cluster\..*|mapred\.child\.java\.opts|stream\.tmpdir|yarn\..*"
)
# The files themselves are compared.
_FILE_LISTS = (INPUT_DIR, "mapreduce.job.cache.files", "mapreduce.job.cache.archives")
_REDUCER = (COMMAND_PROPERTIES["reducer"], "mapreduce.job.reduce.class", "mapreduce.reduce.")
_REDUCER_AND_COMBINER = ("stream.reduce.", "stream.num.reduce.")
_OUTPUT = ("mapreduce.output.", "mapreduce.fileoutputcommitter.", "mapreduce.job.outputformat.")


def recipe_of(settings: Settings, phase: Phase) -> Recipe:
    ignored: tuple[str, ...] = _FILE_LISTS
    steps = [settings.mapper, settings.combiner] if phase == "map" else [settings.reducer]
    writes_parts = phase == "reduce" or not settings.reducers
    if not writes_parts:
        ignored += _REDUCER + _OUTPUT + (() if settings.combiner else _REDUCER_AND_COMBINER)
    properties = sorted(
        (name, value)
        for name, value in settings.properties.items()
        if not name.startswith(ignored) and not _RESOURCES_AND_FAULTS.fullmatch(name)
    )
    return Recipe(
        [step for step in steps if step and not isinstance(step, Builtin)],
        (
            [step if isinstance(step, Builtin) else bool(step) for step in steps],
            properties,
            sorted(settings.phase_env.get(phase, {}).items()),
            writes_parts and settings.lazy_output,
        ),
    )
