"""Python functions as stages: taking one out of the host, and the worker process that runs it."""
