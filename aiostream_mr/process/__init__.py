"""Running and stopping programs."""
