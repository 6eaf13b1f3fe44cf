"""Carry names and roles over from a known generation, by how fields behave on the same probes."""
