import pytest
from support import aiomr, write

RUN = ("run", "--input", "in", "--mapper", "false")
STREAMING = ("streaming", "-input", "in", "-output", "out", "-mapper", "false")
PIPES = ("pipes", "-input", "in", "-output", "out", "-program", "/bin/false")


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ((*RUN, "--env", "KEY=sesame=,B=sesame"), '--env KEY="$KEY" '),
        ((*RUN, "--env=KEY=open\nsesame"), '--env=KEY="$KEY" '),
        ((*RUN, "--env", "a.b=sesame"), '--env a.b="$(printenv a.b)" '),
        ((*STREAMING, "-cmdenv", "KEY=sesame"), '-cmdenv KEY="$KEY" '),
        ((*STREAMING, "--cmdenv=KEY=sesame"), '--cmdenv=KEY="$KEY" '),
        ((*STREAMING, "-Dmapreduce.map.env.KEY=sesame"), '.env.KEY="$KEY" '),
        ((*STREAMING, "-D", "mapred.child.env=A=sesame, B=x,sesame"), '.env=A="$A",B="$B" '),
        ((*STREAMING, "--jobconf=mapreduce.map.env=A=sesame"), '.env=A="$A" '),
        ((*PIPES, "-jobconf", "a=1,mapreduce.map.env=A=sesame,b.c=2"), '.env=A="$A",b.c=2 '),
    ],
)
def test_the_replay_line_names_variables_without_their_values(here, words, shown):
    write("in", "a\n")
    log = aiomr(*words, status=1).stderr
    assert "sesame" not in log and shown in log and "values are not shown" in log
