"""Hadoop Streaming's typed bytes and raw bytes."""
