"""The user's files: which ones a command has read, and how to write one without losing another."""
