"""How each input format is cut and read."""
