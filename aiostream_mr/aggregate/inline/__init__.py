"""Spliced into the kernels of `--aggregate`, and of Hadoop's `aggregate`."""
