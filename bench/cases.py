"""Every benchmark, by group. Sizes are in MiB at --scale 1."""

from bench import generators as make
from bench.contenders import (
    BASH,
    BIG_SORT,
    DECODED,
    DUCKDB,
    GNU_SORT,
    GROUP_BY,
    LOCAL_HADOOP,
    MAPPER_ALONE,
    PARALLEL,
    PLAIN,
    PROGRAMS,
    Case,
    aiomr_on,
    mawk,
    parallel_on_files,
    python,
)
from bench.datasets import Dataset
from bench.measure import CPUS

TEXT = Dataset(make.text, 87)
TERA = Dataset(make.tera, 476)
URLS = Dataset(make.urls, 288)
SESSIONS = Dataset(make.sessions, 205)
READS = Dataset(make.fastq, 32, gzipped=True, whole=True)

UNIX = (PLAIN, BIG_SORT, PARALLEL)
PYTHON_COUNT = python("words.py"), python("total.py")
MAWK_COUNT = mawk("words.awk"), mawk("total.awk")
SCRIPT_COUNT = Case("wordcount-python", Dataset(make.text, 43), *PYTHON_COUNT, UNIX, 1.8)
FUNCTION_COUNT = [f"py:{PROGRAMS}/functions.py:{name}" for name in ("words", "total")]
WORD_COUNT = Case("wordcount-mawk", TEXT, *MAWK_COUNT, UNIX, 2.5)
KMERS = "mawk 'NR % 4 == 2 { for (i = 1; i <= length($0) - 20; i++) print substr($0, i, 21) }'"


def word_count(name: str, data: Dataset, target: float | None) -> Case:
    return Case(name, data, *MAWK_COUNT, (PLAIN,), target)


def feature(name: str, *flags: str) -> Case:
    return Case(name, TEXT, *MAWK_COUNT, (aiomr_on(WORD_COUNT),), flags=flags)


def sort_only(name: str, data: Dataset, target: float | None, memory: str = "") -> Case:
    return Case(name, data, peers=(GNU_SORT,), target=target, memory=memory)


def map_only(name: str, data: Dataset, mapper: str) -> Case:
    return Case(name, data, mapper, peers=(MAPPER_ALONE,), target=1.6, reducers="0")


HEADLINE = [
    SCRIPT_COUNT,
    WORD_COUNT,
    Case("terasort", TERA, "cat", "cat", UNIX, 3.2),
    Case("urls", URLS, "cat", mawk("summary.awk"), UNIX, 2.4),
    Case("sessions", SESSIONS, "cat", mawk("summary.awk"), UNIX, 2.8),
]

MEMORY = [
    sort_only("sort-500mb", Dataset(make.tera, 477, on_disk=True), 1.5, "64M"),
    sort_only("sort-5gb", Dataset(make.tera, 4768, on_disk=True), 1.5, "64M"),
    sort_only("hot-key", Dataset(make.hot_key, 477, on_disk=True), None, "64M"),
]

STARTUP = [
    Case("three-lines", Dataset(make.three_lines, 0), *MAWK_COUNT, (PLAIN,))._replace(
        reducers="1", least_repeats=20
    ),
]

TINY_FILES = Case("tiny-files", Dataset(make.text, 40, files=100_000))
SMALL_BUDGET = Case("many-reducers", TERA, "cat", "cat", memory="256M")
WIDE = [
    Case("bzip2", TEXT._replace(bzipped=True), "grep qu", peers=(DECODED,), target=2, reducers="0"),
    TINY_FILES._replace(
        peers=(aiomr_on(TINY_FILES._replace(flags=("--pack-files",))),), target=0.5
    ),
    SMALL_BUDGET._replace(
        reducers="1000", flags=("--workers=128",), peers=(aiomr_on(SMALL_BUDGET),), target=0.4
    ),
    sort_only("logs-20x-budget", Dataset(make.urls, 1280, on_disk=True), 3, "64M"),
    word_count("gzip", TEXT._replace(gzipped=True), 3),
    Case("kmers", READS, KMERS, "uniq -c", (PLAIN,), 2),
    word_count("stdin", TEXT, 3)._replace(stdin=True),
    word_count("small-files", TEXT._replace(files=3000), 2.8)._replace(flags=("--pack-files",)),
    word_count("one-reducer", TEXT, 1.5)._replace(reducers="1"),
    # Real words can hold bytes that sort before a tab.
    word_count("real-text", Dataset(make.python_sources, 30), None)._replace(sort_keys="-k1,1"),
    sort_only("secondary-sort", SESSIONS, 7)._replace(
        flags=("--key-fields=2", "--group-fields=1", "--sort=-k1,1 -k2,2nr"),
        sort_keys="-k1,1 -k2,2nr",
    ),
    sort_only("sort-only", TERA, 2.5)._replace(peers=(GNU_SORT, DUCKDB)),
    map_only("map-sed", URLS, "sed s/example/sample/"),
    map_only("map-cut", Dataset(make.sessions, 2861), "cut -f2"),
    sort_only("20x-budget", Dataset(make.tera, 1280, on_disk=True), 2, "64M"),
    sort_only("sorted", Dataset(make.ascending, 200), 1),
    sort_only("reversed", Dataset(make.descending, 200), 1),
    sort_only("all-equal", Dataset(make.all_equal, 200), 1),
    sort_only("long-records", Dataset(make.long_records, 200), 1),
    sort_only("long-prefix", Dataset(make.long_prefix, 200), 1),
    Case("functions", SCRIPT_COUNT.data, *FUNCTION_COUNT, (aiomr_on(SCRIPT_COUNT),), 2.2),
    Case(
        "slow-import",
        Dataset(make.text, 6, files=6),
        f"py:{PROGRAMS}/slow_model.py:score",
        peers=(parallel_on_files(python("slow_model.py")),),
        target=1,
    ),
    feature("combiner", "--combiner", mawk("total.awk")),
    feature("counters")._replace(mapper=mawk("counted_words.awk")),
    feature("compressed-output", "--compress=gzip"),
    feature("many-tasks", "--workers=128")._replace(reducers="1000", open_files=1024),
]

SECONDARY_SORT = Case(
    "secondary-sort",
    SESSIONS,
    "cat",
    "cat",
    flags=("--sort=-k1,1 -k2,2nr",),
    sort_keys="-k1,1 -k2,2nr",
)
HADOOP_COUNT = WORD_COUNT._replace(hadoop=True)
# A target of 0.8 allows 1.25 times the time.
HADOOP = [
    HADOOP_COUNT._replace(name="hadoop-wordcount", peers=(aiomr_on(WORD_COUNT),), target=0.8),
    HADOOP_COUNT._replace(name="hadoop-vs-pipeline", peers=(PLAIN,), target=3),
    SECONDARY_SORT._replace(
        name="hadoop-secondary-sort",
        hadoop=True,
        flags=(
            "-Dstream.num.map.output.key.fields=2",
            "-Dmapreduce.partition.keypartitioner.options=-k1,1",
            "-Dmapreduce.partition.keycomparator.options=-k1,1 -k2,2nr",
            "-Dmapreduce.job.output.key.comparator.class=KeyFieldBasedComparator",
            *("-partitioner", "KeyFieldBasedPartitioner"),
        ),
        peers=(aiomr_on(SECONDARY_SORT),),
        target=0.8,
    ),
    HADOOP_COUNT._replace(
        name="aggregate",
        mapper=mawk("aggregated_words.awk"),
        reducer="aggregate",
        peers=(aiomr_on(HADOOP_COUNT),),
        target=1,
    ),
    HADOOP_COUNT._replace(
        name="pipes", pipes="wordcount.cc", peers=(aiomr_on(WORD_COUNT),), target=1
    ),
    Case("java-wordcount", TEXT, "WordCount$Words", "WordCount$Total", (LOCAL_HADOOP,), 2)._replace(
        hadoop=True, java=True
    ),
]

LIBRARY = [
    WORD_COUNT._replace(
        name=f"library-{call}", library=call, peers=(aiomr_on(WORD_COUNT),), target=target
    )
    for call, target in [("run", 0.95), ("blocks", None), ("lines", None)]
]

LOG_SUMMARY = Case(
    "log-summary", Dataset(make.urls, 1550, files=31), python("log_summary.py"), python("total.py")
)
FRESH_RUN = aiomr_on(LOG_SUMMARY)
CACHE = [LOG_SUMMARY._replace(name="one-new-file", cached=True, peers=(FRESH_RUN,), target=10)]

CLUSTER = [
    *(
        case._replace(
            name=f"cluster-{case.name}", cluster="4GiB", peers=(aiomr_on(case),), target=0.7
        )
        for case in HEADLINE[:3]
    ),
    sort_only("cluster-4x-memory", Dataset(make.tera, 2048, on_disk=True), None)._replace(
        cluster="256MiB"
    ),
]

TOP = "sort | uniq -c | sort -rn | head"
SORTING_PIPELINES = [
    ("distinct-urls", URLS, 'cut -f1 "$IN" | sort -u | wc -l'),
    ("top-sections", URLS, f"""awk -F/ '{{print $6}}' "$IN" | {TOP} -20"""),
    ("top-gzipped", TEXT._replace(gzipped=True), f"""zcat "$IN" | tr -s ' ' '\\n' | {TOP}"""),
    (
        "folded-words",
        TEXT,
        """cat "$IN" | tr A-Z a-z | tr -cs a-z '\\n' | sort | uniq -c | sort -k1,1nr -k2""",
    ),
    ("largest", URLS, 'sort -k3,3nr "$IN" | head -100'),
    ("matches", URLS, f"""grep -o '/[a-z]*-' "$IN" | {TOP}"""),
    ("first-of-each", SESSIONS, 'sort -s -u -k1,1 "$IN"'),
    (
        "by-user-and-time",
        SESSIONS,
        """sort -k1,1 -k2,2n "$IN" | awk '$1 != u {n++; u = $1} END {print n}'""",
    ),
    (
        "histogram",
        SESSIONS,
        """cut -f1 "$IN" | sort | uniq -c | awk '{print $1}' | sort -n | uniq -c""",
    ),
    ("repeated", URLS, """sed 's/-.*//' "$IN" | sort | uniq -d | wc -l"""),
]


def shell(name: str, data: Dataset, text: str, target: float | None = None) -> Case:
    return Case(name, data, peers=(BASH,), target=target, shell=text)


PIPELINES = [shell(*each) for each in SORTING_PIPELINES]
SHELL = [
    shell("top-words", TEXT, f"""tr -s ' ' '\\n' < "$IN" | {TOP}""", 9),
    shell("top-urls", URLS, f'cut -f1 "$IN" | {TOP}', 4),
    shell("nothing-to-gain", URLS, """cat "$IN" | awk '{n += $2} END {print n}'"""),
    *(
        Case(
            f"group-by-{name}",
            data,
            peers=(GROUP_BY,),
            target=2,
            flags=("--aggregate=count,max:2",),
        )
        for name, data in [("sessions", SESSIONS), ("urls", URLS)]
    ),
    sort_only("sort-command", TERA, 3)._replace(sort_command=True),
]

CORE_COUNTS = sorted({2**power for power in range(len(CPUS).bit_length())} | {len(CPUS)})
SCALING = [
    case._replace(name=f"{case.name}@{cores}", cores=cores, peers=(PARALLEL,), target=None)
    for case in HEADLINE[:3]
    for cores in CORE_COUNTS
]

GROUPS = {
    "headline": [case._replace(floor=True) for case in HEADLINE],
    "memory": MEMORY,
    "startup": STARTUP,
    "hadoop": HADOOP,
    "library": LIBRARY,
    "cache": CACHE,
    "cluster": CLUSTER,
    "shell": SHELL,
    "pipelines": PIPELINES,
    "wide": WIDE,
    "scaling": SCALING,
}
