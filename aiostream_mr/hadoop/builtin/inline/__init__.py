"""Parts of this package's kernels, which the build pastes in."""
