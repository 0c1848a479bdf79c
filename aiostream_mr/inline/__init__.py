"""C-level helpers for kernels. The build pastes them into each kernel that imports them."""
