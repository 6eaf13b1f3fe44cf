"""Compile operations to programs."""
