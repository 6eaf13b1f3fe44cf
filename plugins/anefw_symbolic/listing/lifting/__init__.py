"""Turn a routine into AIL, the language of angr's decompiler, and have that put it in SSA form.

VEX lifts the plain instructions. Calls, conditions and intrinsics are written here, since angr would guess at the
first, and would show the others as VEX's helpers.
"""
