"""The folder that tasks run in, and the files that a job ships there."""
