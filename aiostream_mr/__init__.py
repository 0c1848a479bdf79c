"""Hadoop Streaming for one big machine."""
