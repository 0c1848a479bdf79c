"""Runs the Java classes of a Hadoop Streaming job, in JVMs that serve many tasks."""
