"""Passes that bring a graph down to what the schedules can do."""
