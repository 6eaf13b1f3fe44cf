"""Run programs without a chip."""
