"""The job file and the report, which no `Job` names, and which kept work does not depend on."""

COMMAND_FILES: set[str] = set()  # Real paths. The command line runs one job in a process.
