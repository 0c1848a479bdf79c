"""`aiomr shim`."""

import os

from aiostream_mr.cli.terminal import say
from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop.shim.install import ROOT, install

HELP = """\
examples:
  aiomr shim ~/hadoop
  export HADOOP_HOME=~/hadoop PATH=~/hadoop/bin:$PATH
  hdfs dfs -put books /books

usage: aiomr shim DIR [--standalone]

Write DIR/bin/{hadoop,hdfs,yarn,mapred}, so that scripts for Hadoop run as they are.

  --standalone  paths with no scheme are on the local disk, not under DIR"""


def main(words: list[str]) -> int:
    if words[:1] == ["--as"] and len(words) >= 4:  # The launchers call this.
        from aiostream_mr.cli.commands.shim_programs import run_program

        return run_program(words[1], words[2], words[3], words[4:])
    if "-h" in words or "--help" in words:
        print(HELP)
        return 0
    folders = [word for word in words if word != "--standalone"]
    if len(folders) != 1 or not folders[0] or folders[0].startswith("-"):
        raise SettingsError(f"name one folder for the shim\n\n{HELP}")
    import shlex

    home = os.path.realpath(folders[0])
    install(home, standalone="--standalone" in words)
    say(
        f"HDFS paths are kept in {os.path.join(home, ROOT)}. To use the shim:\n"
        f'  export HADOOP_HOME={shlex.quote(home)}; export PATH="$HADOOP_HOME/bin:$PATH"'
    )
    return 0
