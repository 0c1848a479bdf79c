"""The `aiomr` command."""
