"""What `-help` and `-info` print."""

HELP = """\
examples:
  aiomr streaming -input books -output out -file map.py -mapper map.py -reducer aggregate
  aiomr streaming -D mapreduce.job.reduces=4 -input 'logs/*.gz' -output out -mapper 'cut -f2'

usage: aiomr streaming OPTIONS      Run a Hadoop Streaming job; options come in any order
       aiomr streaming dumptb PATH  Write text or SequenceFiles to stdout as typed bytes
       aiomr streaming loadtb PATH  Store typed bytes from stdin in a new SequenceFile

the job:
  -input PATH...          files, folders or globs; required
  -output DIR             a new folder for the parts; required
  -mapper CMD|CLASS       run with no shell; without one, records pass through
  -combiner CMD|CLASS     runs on each map task's sorted output
  -reducer CMD|CLASS      also `aggregate`, or NONE for a map-only job
  -numReduceTasks N       1 by default; 0 for map-only
  -cmdenv NAME=VALUE      a variable for tasks
  -D NAME=VALUE           a property; -jobconf is the same, but stronger
  -conf FILE              properties from an XML file

files for the tasks' folder:
  -file PATH...           under its base name
  -files PATH[#NAME],...  under NAME; -cacheFile is the same
  -archives PATH[#NAME],...
                          a tar, zip or jar, unpacked; -cacheArchive is the same
  -libjars JAR,...        where your own Java classes are; only they need Java

formats:
  -inputformat CLASS      TextInputFormat by default
  -inputreader SPEC       StreamXmlRecordReader,begin=TEXT,end=TEXT
  -outputformat CLASS     TextOutputFormat by default
  -partitioner CLASS      HashPartitioner by default, or KeyFieldBasedPartitioner
  -io ID                  text, typedbytes, rawbytes or keyonlytext
  -lazyOutput             write no empty parts

running:
  -mapdebug CMD           runs when a map task fails
  -reducedebug CMD        runs when a reduce task fails
  -background             detach, and print the process id and the log file
  -verbose                log the properties, and each task
  -fs, -jt                accepted and ignored
  --workers N             tasks at once (default: the usable cores)
  --memory SIZE           for sorting (default: half of the usable memory)
  --cluster ADDRESS       run on a Dask cluster
  --tmp-dir DIR           where to spill
  --retries N, --timeout SECONDS, --speculate, --ok-exit-codes N,N, --skip-bad-records N,
  --skip-bad-files N, --resume, --cache DIR, --depends PATH..., --overwrite   as in `aiomr run`
  --quiet                 log only errors
  --report FILE           write what happened to FILE.html or FILE.json
  -help, -info            this text; -info adds properties and classes"""

_PROPERTIES = """\
common properties (Hadoop 1 names work too):
  stream.map.output.field.separator=SEP         what cuts a mapper's line into fields
  stream.num.map.output.key.fields=N            how many of them are the key
  mapreduce.map.output.key.field.separator=SEP  what cuts a key, for -k options
  mapreduce.partition.keypartitioner.options=-k1,1
  mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator
  mapreduce.partition.keycomparator.options='-k1,1 -k2,2nr'
  mapreduce.output.fileoutputformat.compress=true
  mapreduce.output.fileoutputformat.compress.codec=GzipCodec
  stream.non.zero.exit.is.failure=false"""


def info() -> str:
    from textwrap import fill

    from aiostream_mr.hadoop.classes import short_names

    rows = (
        fill(", ".join(names), 100, initial_indent=f"  {role:<14}", subsequent_indent=" " * 16)
        for role, names in short_names().items()
    )
    return "\n".join([HELP, "", _PROPERTIES, "", "built-in classes:", *rows])
