"""Turns a job into tasks, runs them and commits their output."""
