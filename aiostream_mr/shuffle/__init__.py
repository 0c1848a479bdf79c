"""Sorting, spilling, merging and partitioning: bytes in, bytes out."""
