"""Hadoop's built-in mappers and reducers, and `aggregate`, as stages over pairs."""
