"""`aiomr pipes`."""

import os

from aiostream_mr.cli.commands.streaming import FAILED, run_job, with_own_flags
from aiostream_mr.cli.display.hadoop_log import log
from aiostream_mr.errors import JobError, OutputClosed
from aiostream_mr.hadoop import pipes
from aiostream_mr.hadoop.paths import Locate, local_path
from aiostream_mr.hadoop.pipes.names import EXECUTABLE
from aiostream_mr.hadoop.pipes.translate import translate

HELP = """\
examples:
  g++ -O2 wordcount.cc $(aiomr pipes --cxxflags) -o wordcount
  aiomr pipes -D mapreduce.pipes.isjavarecordreader=true \\
    -D mapreduce.pipes.isjavarecordwriter=true -input in -output out -program wordcount

usage: aiomr pipes -input PATH -output DIR -program PATH [OPTIONS]

  -reduces N          how many reducers (default: 1; 0 is map-only)
  -inputformat CLASS  read the input for the program, in this format
  -writer CLASS       write the output for the program, in this format
  -map CLASS          a built-in class as the mapper, instead of the program
  -reduce CLASS       a built-in class as the reducer, instead of the program
  -partitioner CLASS  for a program with no partitioner of its own
  -lazyOutput BOOL    write no empty parts
  -D NAME=VALUE       a property; also -conf FILE and -jobconf A=1,B=2
  -files, -archives   comma-separated lists to put in the tasks' folder
  -cmdenv NAME=VALUE  an environment variable for the tasks
  --cxxflags          print the compiler's flags for the bundled C++ library

Flags such as --workers, --memory, --retries, --timeout, --resume, --overwrite and --report
mean what they do in `aiomr streaming`."""


def main(words: list[str], locate: Locate = local_path) -> int:
    if words == ["--cxxflags"]:
        include = os.path.join(os.path.dirname(pipes.__file__), "include")
        print(f"-std=gnu++17 -I{include} -pthread")  # Apple's compiler may default to C++98.
        return 0
    if not words or {"-h", "-help", "--help"} & {*words}:
        print(HELP)
        return 0 if words else FAILED
    try:
        translation = with_own_flags(translate(words, os.getcwd(), locate=locate))
        program = translation.settings.properties.get(EXECUTABLE)
        # Unlike Streaming, Pipes has one status for every failure.
        return FAILED if run_job(translation, {"program": program} if program else {}) else 0
    except OutputClosed:
        raise
    except JobError as error:
        log("ERROR", "pipes.Submitter", str(error))
        return FAILED
