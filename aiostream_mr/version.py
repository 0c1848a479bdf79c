"""Apart from the package's root, which imports everything, so that any module can read it."""

__version__ = "0.1.0"
