"""Where a file may be cut."""
