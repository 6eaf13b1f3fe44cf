"""Traces of real hardware, and timelines."""
