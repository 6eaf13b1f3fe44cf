"""Symbolic execution of one function at a time, with no solver. It knows nothing about devices.

`executor.Engine.trace` gives a function's accesses, calls and conditions as `terms` over its arguments.

Vector registers are not followed, and adding a small constant is assumed not to overflow.
"""
