"""Hadoop Streaming's command line, properties and classes, as a Job."""
