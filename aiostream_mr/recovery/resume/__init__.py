"""Keeps finished tasks, so that running a job again redoes only what has changed."""
