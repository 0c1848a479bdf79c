"""The worker process that runs a Python function as a stage, like any other command."""
