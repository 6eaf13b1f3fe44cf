"""The index of an image's code: calls, cross-references, classes and vtables. It lifts nothing and solves nothing.

`walk` follows constants and pointers through one function. The other modules read what the walks saw.
"""
