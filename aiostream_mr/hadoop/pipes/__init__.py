"""Hadoop Pipes: tasks that are binaries, and talk to us over a socket."""
