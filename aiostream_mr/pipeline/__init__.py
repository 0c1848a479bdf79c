"""A shell pipeline, or sort's command line, as jobs."""
