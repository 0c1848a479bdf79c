"""Runs `-mapdebug` or `-reducedebug` after a task has failed."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from aiostream_mr.cli.display.hadoop_log import STREAM_JOB, log, log_output
from aiostream_mr.errors import JobError, TaskFailed
from aiostream_mr.events import Phase
from aiostream_mr.hadoop.properties import conf_text
from aiostream_mr.hadoop.translate import Translation
from aiostream_mr.workspace.folder import make_workspace

PATIENCE_SECONDS = 600


def run_debug_script(translation: Translation, failure: TaskFailed) -> None:
    """The job has failed already, so trouble here is only a warning."""
    phase: Phase = "map" if failure.task.startswith("map") else "reduce"
    if phase in translation.debug_commands:
        try:
            with tempfile.TemporaryDirectory(prefix="aiomr-debug-") as folder:
                _run(translation, failure, phase, folder)
        except (JobError, OSError, subprocess.SubprocessError) as error:
            log("WARN", STREAM_JOB, f"the -{phase}debug script failed: {error}")


def _run(translation: Translation, failure: TaskFailed, phase: Phase, folder: str) -> None:
    job, settings = translation.job, translation.settings
    contents = {
        "stdout": "",  # What the program wrote there was records, not a log.
        "stderr": "".join(f"{line}\n" for line in failure.stderr_tail.splitlines()),
        "syslog": f"{failure}\n",
        "job.xml": conf_text(settings.properties),
    }
    for name, text in contents.items():
        Path(folder, name).write_bytes(os.fsencode(text))
    arguments = [*(os.path.join(folder, name) for name in contents), failure.command]
    env = {**os.environ, **settings.properties.exported(), **settings.phase_env[phase], **job.env}
    workspace = make_workspace(job, env, lambda: os.path.join(folder, "work"))
    script = translation.debug_commands[phase]
    script = (
        f"{script} {shlex.join(arguments)}" if isinstance(script, str) else [*script, *arguments]
    )
    done = subprocess.run(
        workspace.command(script, f"-{phase}debug").argv,
        cwd=workspace.folder,
        env=workspace.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=PATIENCE_SECONDS,
    )
    log_output(f"{phase}debug", done.stdout.decode(errors="backslashreplace"))
    if done.returncode:
        log("WARN", STREAM_JOB, f"the -{phase}debug script ended with status {done.returncode}")
