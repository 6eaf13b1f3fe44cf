"""What lies at an address: its name, and what a stub there leads to."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from anefw import CodeImage, Function, demangled
from anefw.arm64 import Flow
from anefw_symbolic.index.values import Walk
from anefw_symbolic.instructions import read_code

# An import has no size. The loaders leave this much room after each.
_IMPORT_SIZE = 0x1000
_LONGEST_VENEER = 24
_LINKER_REGISTERS = {16, 17}


class Label(NamedTuple):
    start: int
    size: int
    name: str


class Labels:
    def __init__(self, image: CodeImage, functions: Sequence[Function], walks: Sequence[Walk]) -> None:
        self._image = image
        self._demangled = cache(demangled)
        self.stubs = {**image.stubs, **{walk.function.address: to for walk in walks if (to := self._veneer(walk))}}
        """Where each of the linker's stubs and veneers jumps to."""
        self.functions = {function.address: function for function in functions}
        outside = (address for address in image.imports if not image.section_at(address))
        self._labels = {address: self._import(address) for address in outside}
        self._labels |= {one.address: Label(one.address, one.size, one.name) for one in reversed(image.symbols)}
        self._labels |= {one.address: Label(one.address, one.size, one.name) for one in functions}
        self._starts = sorted(self._labels)

    def destination(self, address: int) -> int:
        """Past any stubs. A veneer may lead to a stub."""
        passed = set()
        while address in self.stubs and address not in passed:
            passed.add(address)
            address = self.stubs[address]
        return address

    def name(self, address: int | None) -> str | None:
        """Of what starts at an address."""
        label = None if address is None else self._labels.get(self.destination(address))
        return None if label is None else self._demangled(label.name)

    def code_name(self, address: int) -> str:
        """Code that nothing names is called as a function with no symbol is."""
        return self.name(address) or f"sub_{address:x}"

    def holding(self, address: int) -> Label | None:
        """The function, import or variable that an address lies in."""
        position = bisect_right(self._starts, address)
        if not position:
            return None
        start, size, name = self._labels[self._starts[position - 1]]
        # An import's room ends where the image starts.
        is_inside = address < start + size and self._image.section_at(start) is self._image.section_at(address)
        return Label(start, size, self._demangled(name)) if is_inside or address == start else None

    def is_import(self, address: int) -> bool:
        """Whether another image supplies it. In a collection, it may have no name."""
        image = self._image
        return address in image.imports or (image.linked_in is not None and image.section_at(address) is None)

    def _import(self, address: int) -> Label:
        """In a collection, what has no name may lie right after an import. Only a vtable is known to be long."""
        name = self._image.imports[address]
        has_room = self._image.linked_in is None or name.startswith("_ZTV")
        return Label(address, _IMPORT_SIZE if has_room else 0, name)

    def _veneer(self, walk: Walk) -> int | None:
        """A veneer bridges a distance that `bl` cannot. It has only x16 and x17 to work with."""
        function, transfers = walk.function, walk.seen.transfers
        if function.size > _LONGEST_VENEER or len(transfers) != 1:
            return None
        code = read_code(self._image, function.address, transfers[0].instruction + 4 - function.address)
        registers = {register for instruction in code for register in instruction.registers}
        is_veneer = code[-1].flow is Flow.INDIRECT_JUMP and registers <= _LINKER_REGISTERS
        return walk.constant(transfers[0].target) if is_veneer else None
