"""The terms of the objective other than the evidence, in bits.

A cost says how the new generation departs from a known one. It is about the logarithm of the number of ways in which
such a change can be made. They were set on H13 to H18, each inferred from the others.
"""

from math import log2

BLOCK_MOVED = 2.5
"""For a block at another address, as all but one are between the M1 and the M2."""
RUN_BROKEN = 3.0
"""For a run of registers that does not go on from the one before, as where the M6's NE block has a new register.
It is more than `BLOCK_MOVED`, or a block's first register would be left behind."""
FIELD_SHIFTED = 4.0
"""For a field that stays in its register, at other bits."""
FIELD_MOVED = 8.0
"""For a field that goes to another register, as the M4's heights do."""
ANY_REGISTER = 6.0
"""More, to name that register among all that are written, unless its distance is cheaper to say."""
ROLE_LEFT = 2.0
"""For a register that is carried over without one of its roles."""
OTHER_CODING = 3.0
"""For a float of another precision, a size less one, bytes in a larger unit, or an array with another stride."""
OTHER_CODE = 1.5
"""For each name of an enum that has another code."""
FARTHER = 0.25
"""For a run, for each known generation that is nearer than its own. It decides where no task shows a difference."""
DISTANCE_DOUBLED = 1.5
"""For each doubling of the distance, in words, between where a run or a field is and where it was expected."""


def of_distance(distance: int) -> float:
    """More for a run or a field that lies this many bytes from where the rest of its block would put it."""
    return DISTANCE_DOUBLED * log2(1 + abs(distance) / 4)


def of_break(distance: int, main: int) -> float:
    """For a run that starts inside a block, of which most has moved by `main`."""
    return RUN_BROKEN + of_distance(distance - main)


# The rest are saved, and not paid.
ADDRESS_EXPLAINED = 2.0
"""For a known register at an address that the new tasks write."""
ADDRESS_KEPT = 1.0
"""More, if that is the address which it had."""
ROLE_NEEDED = 12.0
"""For placing a role that should take several values. It must lie somewhere, so only where is in question."""
ROLE_USED = 6.0
"""In its stead, for one that says where data lies and has had only one value."""
KEPT = 0.02
"""For each register and role that is carried over, so that those stay of which nothing is seen."""
