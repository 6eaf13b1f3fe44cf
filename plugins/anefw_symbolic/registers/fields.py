"""A register's bit fields, from the masks that the code applies to it.

sets 0x10, clears 0xf0, tests 0x1     gives the fields 7:5, 4 and 0
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from anefw_symbolic.registers.merge import Register

USES = ("set", "cleared", "replaced", "tested")
_PACKED = "packed"


class BitField(NamedTuple):
    msb: int
    lsb: int
    uses: tuple[str, ...]

    @property
    def mask(self) -> int:
        return (2 << self.msb) - (1 << self.lsb)

    def __str__(self) -> str:
        return f"{self.msb}:{self.lsb}" if self.msb > self.lsb else str(self.lsb)


def masks(register: Register) -> set[tuple[str, int]]:
    """Each mask with its use. A test of the whole register says nothing of fields."""
    found = [(use, getattr(a, f"bits_{use}"), a.width) for a in register.accesses for use in USES]
    found += [(_PACKED, mask, a.width) for a in register.accesses for mask in a.packed_masks]
    return {(use, mask) for use, mask, width in found if mask and mask != (1 << 8 * width) - 1}


def fields(register: Register) -> Iterator[BitField]:
    """The runs of bits that no mask splits, highest first."""
    applied = masks(register)
    bits = reversed(range(8 * register.width))
    for covering, group in groupby(bits, lambda bit: {(use, mask) for use, mask in applied if mask >> bit & 1}):
        if covering:
            run = list(group)
            uses = dict(covering)
            yield BitField(run[0], run[-1], tuple(use for use in (*USES, _PACKED) if use in uses))
