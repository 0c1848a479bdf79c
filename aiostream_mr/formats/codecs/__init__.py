"""Compression formats, and the signatures that tell them."""
