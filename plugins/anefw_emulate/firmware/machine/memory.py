"""RAM, and the fresh memory behind the pointers that nobody gave."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from anefw import CodeImage
from anefw_emulate.firmware.cpu.ram import PAGE, Ram
from anefw_emulate.firmware.journal import Stop

Kind = Literal["pointers", "zeros", "device"]

# The low half of a fresh pointer is zero. So one that is really an `int` is 0: a first index, or success.
_FIRST_POINTER = 1 << 46
_SPACING = 1 << 32
_MAX_POINTERS = 2048
_DISTINCT_RESULTS = 16
_KERNEL_SPACE = 0xFFFF << 48
FRESH = range(_FIRST_POINTER - _SPACING // 2, 1 << 48)
"""The addresses that are neither RAM nor a device."""
_NULL_REACH = 1 << 20
_MAX_BYTES = 1 << 21


@dataclass
class Region:
    name: str
    pointer: int | None
    """None where the code computed an address from several fresh pointers."""
    kind: Kind
    is_shared: bool = False
    """Whether unrelated pointers lead here, as all null pointers do."""


class Memory:
    def __init__(self, ram: Ram, image: CodeImage) -> None:
        self.ram = ram
        self.forgives_null = False
        """Set when a function is called with nothing initialised."""
        self._bytes: dict[int, int] = {}
        self._regions: list[Region] = []
        self._named: dict[str, int] = {}
        self._allocations: Counter[str] = Counter()
        self._imports = sorted(address for address in image.imports if not image.section_at(address))

    def checkpoint(self) -> Callable[[], None]:
        """Call the result to put all memory back as it is now."""
        views = [self.ram.view(span.start) or memoryview(b"") for span in self.ram.ranges]
        contents, fresh = list(map(bytes, views)), deepcopy((self._regions, self._named, self._allocations))
        outside = dict(self._bytes)

        def restore() -> None:
            for view, data in zip(views, contents, strict=True):
                view[:] = data
            self._regions, self._named, self._allocations = deepcopy(fresh)
            self._bytes = dict(outside)

        return restore

    def outside_ram(self) -> Iterator[tuple[int, bytes]]:
        """Each run of bytes that was written there."""
        for _, run in groupby(enumerate(sorted(self._bytes)), lambda item: item[1] - item[0]):
            addresses = [address for _, address in run]
            yield addresses[0], bytes(self._bytes[address] for address in addresses)

    def pointer(self, name: str, kind: Kind = "pointers") -> int:
        """The fresh pointer of this name."""
        if name not in self._named:
            if len(self._regions) == _MAX_POINTERS:
                raise Stop("pointer-limit", f"it took {_MAX_POINTERS} fresh pointers, as along an endless list")
            self._named[name] = _FIRST_POINTER + len(self._regions) * _SPACING
            self._regions.append(Region(name, self._named[name], kind))
        return self._named[name]

    def allocate(self, name: str, kind: Kind) -> int:
        """A new pointer, which the machine file may have named already.

        An unknown function that is called in a loop is probably no allocator, and soon repeats its result.
        """
        if kind != "pointers" or self._allocations[name] < _DISTINCT_RESULTS:
            self._allocations[name] += 1
        count = self._allocations[name]
        pointer = self.pointer(name if count == 1 else f"{name}#{count}")
        self._regions[(pointer - _FIRST_POINTER) // _SPACING].kind = kind
        return pointer

    def region_at(self, address: int) -> Region | None:
        """Of an address outside RAM. None means a plain address, where a device may be."""
        index = (address - _FIRST_POINTER + _SPACING // 2) // _SPACING
        if 0 <= index < len(self._regions):
            return self._regions[index]
        if self._regions and _FIRST_POINTER <= address < _KERNEL_SPACE:
            return Region("?", None, "zeros", is_shared=True)
        if (after := bisect_right(self._imports, address)) and address - self._imports[after - 1] < PAGE:
            return Region(f"{self._imports[after - 1]:#x}", self._imports[after - 1], "pointers", is_shared=True)
        if self.forgives_null and not _NULL_REACH <= address < (1 << 64) - _NULL_REACH:
            return Region("null", 0 if address < _NULL_REACH else 1 << 64, "zeros", is_shared=True)
        return None

    def load(self, address: int, width: int) -> int:
        """As the code would: 8 untouched bytes of fresh memory hold a pointer to more."""
        region = self.region_at(address) if width == 8 and not self.is_written(address, width) else None
        if region and region.kind == "pointers" and region.pointer is not None:
            self.store(address, 8, self.pointer(f"{region.name}->{address - region.pointer:#x}"))
        return int.from_bytes(self.read(address, width), "little")

    def store(self, address: int, width: int, value: int) -> None:
        self.write(address, (value % (1 << 8 * width)).to_bytes(width, "little"))

    def is_written(self, address: int, size: int) -> bool:
        return self.ram.view(address) is not None or any(at in self._bytes for at in range(address, address + size))

    def read(self, address: int, size: int) -> bytes:
        head = bytes((self.ram.view(address) or b"")[:size])
        return head + bytes(self._bytes.get(at, 0) for at in range(address + len(head), address + size))

    def write(self, address: int, data: bytes) -> None:
        if view := self.ram.view(address):
            fitting = min(len(view), len(data))
            view[:fitting] = data[:fitting]
            address, data = address + fitting, data[fitting:]
        if len(self._bytes) + len(data) > _MAX_BYTES:
            raise Stop("memory-limit", f"it wrote {_MAX_BYTES} bytes outside RAM, up to {address:#x}; give it `ram`")
        self._bytes.update(enumerate(data, address))
