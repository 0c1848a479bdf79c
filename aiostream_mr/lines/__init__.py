"""The records of `aiomr run` and the library: lines, which programs see unchanged."""
