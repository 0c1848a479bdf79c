"""Users' commands: reading them, starting them under bash, and judging how they ended."""
