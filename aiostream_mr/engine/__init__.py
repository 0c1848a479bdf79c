"""The core: a scheduler, and the two tasks that it runs."""
