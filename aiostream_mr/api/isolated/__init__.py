"""Runs the engine in a child process, out of reach of a busy host's GIL."""
