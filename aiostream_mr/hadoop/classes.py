"""The Java classes that aiomr has built in, under every name that they go by."""

from aiostream_mr.errors import SettingsError

HADOOP = "org.apache.hadoop."
MONGO = "com.mongodb.hadoop."
BSON_FORMAT, MONGO_FORMAT = "BSONFileInputFormat", "MongoOutputFormat"


def _family(packages: str, names: str, **aliases: str) -> dict[str, str]:
    """Map each way of writing the names and aliases to a canonical short name."""
    prefixes = ["", *(f"{HADOOP}{package}." for package in packages.split())]
    meanings = {**{name: name for name in names.split()}, **aliases}
    return {prefix + name: meanings[name] for name in meanings for prefix in prefixes}


def _mongo_class(name: str) -> dict[str, str]:
    return {package + name: name for package in ("", MONGO, f"{MONGO}mapred.")}


_CLASSES = {
    "mapper": {
        **_family(
            "mapred.lib mapreduce.lib.map mapreduce.lib.fieldsel",
            "IdentityMapper InverseMapper TokenCountMapper RegexMapper FieldSelectionMapReduce",
            TokenCounterMapper="TokenCountMapper",
            FieldSelectionMapper="FieldSelectionMapReduce",
        ),
        f"{HADOOP}mapreduce.Mapper": "IdentityMapper",
    },
    "reducer": {
        **_family(
            "mapred.lib mapreduce.lib.reduce mapreduce.lib.fieldsel",
            "IdentityReducer LongSumReducer FieldSelectionMapReduce",
            IntSumReducer="LongSumReducer",
            FieldSelectionReducer="FieldSelectionMapReduce",
        ),
        **_family(
            "mapred.lib.aggregate mapreduce.lib.aggregate", "", ValueAggregatorReducer="aggregate"
        ),
        f"{HADOOP}mapreduce.Reducer": "IdentityReducer",
    },
    "partitioner": _family(
        "mapred.lib mapreduce.lib.partition", "HashPartitioner KeyFieldBasedPartitioner"
    ),
    "comparator": _family("mapred.lib mapreduce.lib.partition", "KeyFieldBasedComparator"),
    "inputformat": {
        **_family(
            "mapred mapred.lib mapreduce.lib.input streaming",
            "TextInputFormat KeyValueTextInputFormat NLineInputFormat CombineTextInputFormat "
            "SequenceFileInputFormat SequenceFileAsTextInputFormat AutoInputFormat",
            StreamInputFormat="KeyValueTextInputFormat",
        ),
        **_mongo_class(BSON_FORMAT),
    },
    "inputreader": _family("streaming streaming.mapreduce", "StreamXmlRecordReader"),
    "outputformat": {
        **_family(
            "mapred mapred.lib mapreduce.lib.output",
            "TextOutputFormat SequenceFileOutputFormat NullOutputFormat MultipleTextOutputFormat",
        ),
        **_mongo_class(MONGO_FORMAT),
    },
    "codec": _family(
        "io.compress",
        "DefaultCodec DeflateCodec GzipCodec BZip2Codec SnappyCodec Lz4Codec ZStandardCodec",
    ),
}
_WORKAROUNDS = {
    "mapper": "Any command can be the mapper.",
    "reducer": "Any command can be the reducer.",
    "partitioner": "`aiomr run --reducers N` partitions by key range, for a total order.",
    "inputformat": "To read another format, list its files in the input for the mapper to open.",
    "outputformat": "A task can write files of any name in $mapreduce_task_output_dir.",
}


def short_names() -> dict[str, list[str]]:
    return {role: list(dict.fromkeys(names.values())) for role, names in _CLASSES.items()}


def family_of(role: str) -> str:
    return "reducer" if role == "combiner" else role


def find(role: str, name: str) -> str | None:
    """Return the canonical short name of a built-in class, or None."""
    return _CLASSES[role].get(name.strip())


def resolve(role: str, name: str) -> str:
    """Return the canonical short name, or refuse a class that is not built in."""
    if found := find(role, name):
        return found
    if role not in _WORKAROUNDS:
        raise unknown(role, name, f"aiomr cannot run a custom {role}")
    raise unknown(role, name, "the job has no jar to find it in: name one with -libjars")


def unknown(role: str, name: str, problem: str) -> SettingsError:
    from difflib import SequenceMatcher

    short = name.rpartition(".")[2].lower()
    nearest, *others = sorted(
        short_names()[role],
        key=lambda known: -SequenceMatcher(None, short, known.lower()).ratio(),
    )
    sentences = [
        f"the {role} class {name} is not built in, and {problem}.",
        f"The nearest is {nearest}" + (f"; other choices: {', '.join(others)}." if others else "."),
        _WORKAROUNDS.get(role, ""),
    ]
    return SettingsError(" ".join(sentences).rstrip())
