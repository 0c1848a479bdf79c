"""What a Hadoop command line says about records, with every name looked up."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from aiostream_mr.errors import SettingsError
from aiostream_mr.events import Phase
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.job import Program
from aiostream_mr.storage.files import InputFile

JAVA = "Java"  # In place of a built-in class's name, for the one in `Settings.java_classes`.
EXPLICIT = "Explicit"  # In place of a partitioner's, when the program numbers each key itself.


class Builtin(NamedTuple):
    """A built-in class by its canonical short name, or "aggregate"."""

    name: str


Step: TypeAlias = Builtin | Program | None


class Settings(NamedTuple):
    """Classes are canonical short names, as `classes.resolve` gives them."""

    properties: Properties
    input_files: list[InputFile]
    mapper: Step = None
    combiner: Step = None  # None in a map-only job, and when the reducer is "aggregate".
    reducer: Step = None  # None in a map-only job.
    reducers: int = 1
    input_format: str = "TextInputFormat"  # KeyValueTextInputFormat if there is a reader.
    input_reader: dict[str, str] | None = None  # The arguments of StreamXmlRecordReader.
    output_format: str = "TextOutputFormat"
    partitioner: str = "HashPartitioner"
    comparator: str | None = None
    codec: str | None = None  # None unless the output is compressed.
    lazy_output: bool = False
    phase_env: Mapping[Phase, Mapping[str, str]] = {"map": {}, "reduce": {}}
    java_classes: Mapping[str, str] = {}  # By role, those that only a JVM can run.


def refuse_java(settings: Settings, what: str) -> None:
    for role, name in settings.java_classes.items():
        raise SettingsError(f"the {role} class {name} is not built in, and {what} runs no Java")
