"""C-level helpers that many kernels use. The build pastes them into each extension."""
