"""Turn a routine into AIL, the language that angr's decompiler simplifies and structures.

VEX lifts the plain instructions. Calls, conditions and intrinsics are written here, since angr would guess at the
first, and would show the others as VEX's helpers.
"""
