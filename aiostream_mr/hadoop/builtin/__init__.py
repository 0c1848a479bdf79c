"""Hadoop's built-in mappers and reducers, and `aggregate`, as stages over pairs."""

from aiostream_mr.hadoop.builtin.stages import Stage, builtin_stage

__all__ = ["Stage", "builtin_stage"]
