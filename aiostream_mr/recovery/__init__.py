"""What to do when a task fails or lags. Each feature wraps the engine's steps."""
