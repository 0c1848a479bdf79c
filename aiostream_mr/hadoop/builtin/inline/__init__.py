"""C-level parts of `aggregate_kernel.py`, which the build pastes in."""
