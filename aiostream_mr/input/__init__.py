"""From the names that a job gives to what each map task reads."""
