"""Where a service needs more than the calls that every fsspec driver has."""
