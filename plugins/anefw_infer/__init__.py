"""Infer the format of a chip that has no spec."""
