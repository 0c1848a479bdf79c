"""Input files, splits, codecs and record boundaries."""
