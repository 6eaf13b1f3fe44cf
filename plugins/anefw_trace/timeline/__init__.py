"""Runs and traces as one Chrome trace file."""
