"""The properties that aiomr knows: their defaults, and their Hadoop 1 names."""

from aiostream_mr.events import PHASES

STREAMS = [f"stream.{phase}.{end}" for phase in PHASES for end in ("input", "output")]
INPUT_DIR = "mapreduce.input.fileinputformat.inputdir"
RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"
IGNORE_SUBDIRS = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
COMPARATOR = "mapreduce.job.output.key.comparator.class"

DEFAULTS = {
    **dict.fromkeys(STREAMS, "text"),
    **{f"{stream}.field.separator": "\t" for stream in STREAMS},
    **{f"stream.num.{phase}.output.key.fields": "1" for phase in PHASES},
    **{f"mapreduce.{phase}.maxattempts": "4" for phase in PHASES},
    **{f"mapreduce.fieldsel.{phase}.output.key.value.fields.spec": "0-:" for phase in PHASES},
    RECURSIVE: "false",
    IGNORE_SUBDIRS: "false",
    COMPRESS: "false",
    f"{COMPRESS}.codec": "org.apache.hadoop.io.compress.DefaultCodec",
    f"{COMPRESS}.type": "RECORD",
    "fs.defaultFS": "file:///",
    "mapreduce.fieldsel.data.field.separator": "\t",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs": "true",
    "mapreduce.framework.name": "local",
    "mapreduce.input.fileinputformat.split.minsize": "0",
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator": "\t",
    "mapreduce.input.lineinputformat.linespermap": "1",
    "mapreduce.job.maps": "1",
    "mapreduce.job.name": "streamjob.jar",
    "mapreduce.job.output.key.class": "org.apache.hadoop.io.LongWritable",
    "mapreduce.job.output.value.class": "org.apache.hadoop.io.Text",
    "mapreduce.job.queuename": "default",
    "mapreduce.job.reduces": "1",
    "mapreduce.map.output.key.field.separator": "\t",
    "mapreduce.mapper.regexmapper..group": "0",
    "mapreduce.output.textoutputformat.separator": "\t",
    "mapreduce.task.io.sort.factor": "10",
    "mapreduce.task.io.sort.mb": "100",
    "mapreduce.task.timeout": "600000",
    "stream.jobconf.truncate.limit": "-1",
    "stream.non.zero.exit.is.failure": "true",
    "stream.stderr.reporter.prefix": "reporter:",
}

_FOR_EACH_PHASE = {
    "mapred.{}.child.env": "mapreduce.{}.env",
    "mapred.{}.child.java.opts": "mapreduce.{}.java.opts",
    "mapred.{}.max.attempts": "mapreduce.{}.maxattempts",
    "mapred.{}.task.debug.script": "mapreduce.{}.debug.script",
    "mapred.{}.tasks": "mapreduce.job.{}s",
    "mapred.{}.tasks.speculative.execution": "mapreduce.{}.speculative",
    "mapred.job.{}.memory.mb": "mapreduce.{}.memory.mb",
    "mapred.max.{}.failures.percent": "mapreduce.{}.failures.maxpercent",
    "{}.output.key.value.fields.spec": "mapreduce.fieldsel.{}.output.key.value.fields.spec",
}
CURRENT_NAMES = {
    **{old.format(p): new.format(p) for old, new in _FOR_EACH_PHASE.items() for p in PHASES},
    "dfs.block.size": "dfs.blocksize",
    "fs.default.name": "fs.defaultFS",
    "hadoop.pipes.executable": "mapreduce.pipes.executable",
    "hadoop.pipes.executable.interpretor": "mapreduce.pipes.executable.interpretor",
    **{
        f"hadoop.pipes.java.{part}": f"mapreduce.pipes.isjava{part}"
        for part in ("recordreader", "mapper", "reducer", "recordwriter")
    },
    "io.sort.factor": "mapreduce.task.io.sort.factor",
    "io.sort.mb": "mapreduce.task.io.sort.mb",
    "io.sort.spill.percent": "mapreduce.map.sort.spill.percent",
    "key.value.separator.in.input.line": (
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
    ),
    "map.output.key.field.separator": "mapreduce.map.output.key.field.separator",
    "mapred.cache.archives": "mapreduce.job.cache.archives",
    "mapred.cache.files": "mapreduce.job.cache.files",
    "mapred.compress.map.output": "mapreduce.map.output.compress",
    "mapred.data.field.separator": "mapreduce.fieldsel.data.field.separator",
    "mapred.input.dir": INPUT_DIR,
    "mapred.input.dir.recursive": RECURSIVE,
    "mapred.job.name": "mapreduce.job.name",
    "mapred.job.priority": "mapreduce.job.priority",
    "mapred.job.queue.name": "mapreduce.job.queuename",
    "mapred.job.reuse.jvm.num.tasks": "mapreduce.job.jvm.numtasks",
    "mapred.job.tracker": "mapreduce.jobtracker.address",
    "mapred.line.input.format.linespermap": "mapreduce.input.lineinputformat.linespermap",
    "mapred.linerecordreader.maxlength": "mapreduce.input.linerecordreader.line.maxlength",
    "mapred.local.dir": "mapreduce.cluster.local.dir",
    "mapred.map.output.compression.codec": "mapreduce.map.output.compress.codec",
    "mapred.mapoutput.key.class": "mapreduce.map.output.key.class",
    "mapred.mapoutput.value.class": "mapreduce.map.output.value.class",
    "mapred.mapper.regex": "mapreduce.mapper.regex",
    "mapred.mapper.regex.group": "mapreduce.mapper.regexmapper..group",
    "mapred.max.split.size": "mapreduce.input.fileinputformat.split.maxsize",
    "mapred.min.split.size": "mapreduce.input.fileinputformat.split.minsize",
    "mapred.output.compress": COMPRESS,
    "mapred.output.compression.codec": f"{COMPRESS}.codec",
    "mapred.output.compression.type": f"{COMPRESS}.type",
    "mapred.output.dir": "mapreduce.output.fileoutputformat.outputdir",
    "mapred.output.key.class": "mapreduce.job.output.key.class",
    "mapred.output.key.comparator.class": COMPARATOR,
    "mapred.output.value.class": "mapreduce.job.output.value.class",
    "mapred.output.value.groupfn.class": "mapreduce.job.output.group.comparator.class",
    "mapred.reduce.parallel.copies": "mapreduce.reduce.shuffle.parallelcopies",
    "mapred.reduce.slowstart.completed.maps": "mapreduce.job.reduce.slowstart.completedmaps",
    "mapred.skip.map.max.skip.records": "mapreduce.map.skip.maxrecords",
    "mapred.skip.reduce.max.skip.groups": "mapreduce.reduce.skip.maxgroups",
    "mapred.system.dir": "mapreduce.jobtracker.system.dir",
    "mapred.task.timeout": "mapreduce.task.timeout",
    "mapred.temp.dir": "mapreduce.cluster.temp.dir",
    "mapred.text.key.comparator.options": "mapreduce.partition.keycomparator.options",
    "mapred.text.key.partitioner.options": "mapreduce.partition.keypartitioner.options",
    "mapred.textoutputformat.separator": "mapreduce.output.textoutputformat.separator",
}

# Each role's class under the mapred API, which streaming uses, and then under the mapreduce API.
CLASS_PROPERTIES = {
    "mapper": ("mapred.mapper.class", "mapreduce.job.map.class"),
    "combiner": ("mapred.combiner.class", "mapreduce.job.combine.class"),
    "reducer": ("mapred.reducer.class", "mapreduce.job.reduce.class"),
    "partitioner": ("mapred.partitioner.class", "mapreduce.job.partitioner.class"),
    "inputformat": ("mapred.input.format.class", "mapreduce.job.inputformat.class"),
    "outputformat": ("mapred.output.format.class", "mapreduce.job.outputformat.class"),
    "inputreader": ("stream.recordreader.class",),
    "comparator": (COMPARATOR,),
}
# Hadoop keeps commands here URL-encoded, which is why `${...}` in them is left alone.
COMMAND_PROPERTIES = {
    "mapper": "stream.map.streamprocessor",
    "combiner": "stream.combine.streamprocessor",
    "reducer": "stream.reduce.streamprocessor",
}
