"""How a Hadoop Streaming job's pairs are read, ordered, counted and written."""
