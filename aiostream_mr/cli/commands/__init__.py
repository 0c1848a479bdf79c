"""One module for each command, and what they share with the entry point."""

COMMANDS = {
    "run": "Run a mapper, a sort and a reducer on all cores",
    "sh": "Run a shell pipeline, with its sorts and filters on all cores",
    "sort": "Sort as GNU sort does, on all cores",
    "streaming": "Run a job from Hadoop Streaming's command line",
    "pipes": "Run a Hadoop Pipes program",
    "shim": "Write hadoop, hdfs, yarn and mapred commands for existing scripts",
    "check": "Test on a sample whether a job is safe to run in parallel",
    "completion": "Print tab completion for bash, zsh or fish",
}
EXAMPLES = """\
examples:
  cat book.txt | aiomr run --mapper "tr -s ' ' '\\n'" --reducer 'uniq -c'
  aiomr run a.tsv b.tsv -m 'cut -f2' -r 'uniq -c' -o counts.txt.gz
  aiomr run --input 'logs/*.gz' --mapper map.py --reducer reduce.py --reducers auto --output out
  aiomr run book.txt -m py:job.py:words -r py:job.py:total    # Python functions
  aiomr sh "cut -f1 log.tsv | sort | uniq -c | sort -rn | head"
"""
FAILED, BAD_USAGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
TROUBLE = 2  # From `sh` and `sort`, where 1 means no match, or disorder.
