"""The same two tasks, on the workers of a Dask cluster."""
