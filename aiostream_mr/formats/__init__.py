"""Record formats and codecs, as stages from blocks to blocks."""
