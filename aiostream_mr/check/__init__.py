"""Runs a job on a sample under the variations that MapReduce permits."""
