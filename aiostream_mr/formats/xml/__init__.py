"""Records in XML."""
