"""aiomr's benchmarks. Start with `python -m bench --help`; add a case in cases.py."""


class BenchError(Exception):
    """A benchmark could not run, or its contenders disagreed."""
