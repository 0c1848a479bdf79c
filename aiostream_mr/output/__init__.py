"""Where parts go: a folder, a URL, stdout or a caller. Output appears whole or not at all."""
