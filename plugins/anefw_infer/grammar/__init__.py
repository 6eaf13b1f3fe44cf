"""Find how bytes divide into tasks and records, from the bytes alone."""
