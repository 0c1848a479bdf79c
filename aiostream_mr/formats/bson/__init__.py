"""MongoDB's BSON."""
