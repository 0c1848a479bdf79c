"""Local and remote files: finding them by name, and reading their bytes."""
