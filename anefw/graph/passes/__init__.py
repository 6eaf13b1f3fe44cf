"""Passes that the decompiler and the compiler share. Each rule takes a node, and returns it or what replaces it."""
