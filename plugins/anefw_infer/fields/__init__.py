"""Find the bit ranges that follow the parameters of the probes.

Two probes fix a formula's constants, and all the others must agree. The shortest wins, and those that are nearly as
short are its rivals. If shuffled parameters would fit as well, there are no claims.

Two enums that lie side by side, and that one category decides, are claimed as one. A number above some bits that are
always clear is claimed as itself, though the field may start lower.
"""
