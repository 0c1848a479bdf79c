"""The library: running a job or a chain, here or in a child process."""
