"""Translate addresses by the code's own page tables: stage 1 at EL1, with 4, 16 or 64 KiB pages.

Rights and attributes are not checked. An address that the tables do not map is taken as a physical one, so that
the emulator's own buffers and pointers work under any tables.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from anefw.arm64 import SystemRegister
from anefw_emulate.firmware.cpu.ram import Ram

_TTBR = (SystemRegister(3, 0, 2, 0, 0), SystemRegister(3, 0, 2, 0, 1))
_TCR = SystemRegister(3, 0, 2, 0, 2)
_PAGE_BITS = ({0: 12, 1: 16, 2: 14}, {1: 14, 2: 12, 3: 16})
"""By the fields TG0 and TG1, which number the page sizes differently."""
_ADDRESS = (1 << 48) - 1
_VALID, _TABLE = 1, 2
_UPPER_HALF = 55
"""The bit of an address that chooses between the two tables."""
_MOST_ENTRIES = 1 << 18
_LAST_LEVEL = 3


class Walk(NamedTuple):
    """Where the tables end for one address."""

    physical: int | None
    """None if it is not mapped."""
    level: int
    descriptor: int


class Mapping(NamedTuple):
    address: int
    physical: int
    size: int


class _Tree(NamedTuple):
    root: int
    address_bits: int
    page_bits: int

    @property
    def index_bits(self) -> int:
        return self.page_bits - 3

    @property
    def top_shift(self) -> int:
        """The lowest bit of an address that the first table looks at."""
        return self.page_bits + (self.address_bits - self.page_bits - 1) // self.index_bits * self.index_bits


class Mmu:
    def __init__(self, ram: Ram, read_register: Callable[[SystemRegister], int]) -> None:
        self.is_on = False
        self._ram, self._read_register = ram, read_register

    def physical(self, address: int) -> int:
        found = self.walk(address).physical if self.is_on else None
        return address if found is None else found

    def walk(self, address: int) -> Walk:
        half = address >> _UPPER_HALF & 1
        tree = self._tree(half)
        if not tree.root or (~address if half else address) % (1 << _UPPER_HALF) >> tree.address_bits:
            return Walk(None, 0, 0)
        table = tree.root
        within = address % (1 << tree.address_bits)
        shift = tree.top_shift
        while True:
            entry = self._entry(table, (within >> shift) % (1 << tree.index_bits))
            level = _LAST_LEVEL - (shift - tree.page_bits) // tree.index_bits
            if not entry & _VALID:
                return Walk(None, level, entry)
            if level == _LAST_LEVEL or not entry & _TABLE:
                return Walk((entry & _ADDRESS) >> shift << shift | within % (1 << shift), level, entry)
            table = (entry & _ADDRESS) >> tree.page_bits << tree.page_bits
            shift -= tree.index_bits

    def mappings(self) -> list[Mapping]:
        """The ranges that lead elsewhere than to themselves."""
        merged: list[Mapping] = []
        if self.is_on:
            for half in (0, 1):
                tree = self._tree(half)
                start = (1 << 64) - (1 << tree.address_bits) if half else 0
                entries = self._leaves(tree, tree.root, start, tree.top_shift, 1 << tree.address_bits - tree.top_shift)
                for leaf in filter(None, islice(entries, _MOST_ENTRIES)):
                    last = merged[-1] if merged else None
                    if last and (last.address + last.size, last.physical + last.size) == leaf[:2]:
                        merged[-1] = last._replace(size=last.size + leaf.size)
                    elif leaf.address != leaf.physical:
                        merged.append(leaf)
        return merged

    def _leaves(self, tree: _Tree, table: int, start: int, shift: int, count: int) -> Iterator[Mapping | None]:
        """One item for each entry, so that the caller can bound the work on tables that lead to themselves."""
        for index in range(count):
            entry, address = self._entry(table, index), start + (index << shift)
            if not entry & _VALID:
                yield None
            elif shift == tree.page_bits or not entry & _TABLE:
                yield Mapping(address, (entry & _ADDRESS) >> shift << shift, 1 << shift)
            else:
                below = (entry & _ADDRESS) >> tree.page_bits << tree.page_bits
                yield from self._leaves(tree, below, address, shift - tree.index_bits, 1 << tree.index_bits)

    def _tree(self, half: int) -> _Tree:
        control = self._read_register(_TCR) >> 16 * half
        is_disabled, unused_bits = control >> 7 & 1, min(max(control & 0x3F, 16), 39)
        root = 0 if is_disabled else self._read_register(_TTBR[half]) & _ADDRESS & ~1
        return _Tree(root, 64 - unused_bits, _PAGE_BITS[half].get(control >> 14 & 3, 12))

    def _entry(self, table: int, index: int) -> int:
        """A table at 0 is one that was never set, and the image's first bytes are no descriptors."""
        return int.from_bytes((self._ram.view(table + 8 * index) or b"")[:8], "little") if table else 0
