"""Moves blocks between the event loop, the thread pool and pipes."""
