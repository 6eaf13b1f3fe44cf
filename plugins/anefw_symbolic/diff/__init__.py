"""Comparing two code images."""
