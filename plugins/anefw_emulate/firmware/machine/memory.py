"""RAM, and the fresh memory behind the pointers that nobody gave.

The low half of a fresh pointer is zero, so as an `int` it is 0. An address that adds two of them has the base `?`.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

from anefw import CodeImage
from anefw.code import PointerPath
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
"""Outside RAM. Each takes about 100 bytes to keep."""


@dataclass
class MappedRegion:
    path: PointerPath | None
    """How the code reaches it. None for what has no one path."""
    pointer: int | None
    """None where the code computed an address from several fresh pointers."""
    kind: Kind
    is_shared: bool = False
    """Whether unrelated pointers lead here, as all null pointers do."""

    @property
    def is_null(self) -> bool:
        return self.path is None and self.pointer is not None

    @cached_property
    def name(self) -> str:
        if self.path is None:
            return "null" if self.is_null else "?"
        return str(self.path)


class AddressSpace:
    def __init__(self, ram: Ram, image: CodeImage) -> None:
        self.ram = ram
        self.forgives_null = False
        """Set when a function is called with nothing initialised."""
        self.slow_bytes = 0
        """How many were read or written outside RAM, which takes Python a step for each."""
        self._bytes: dict[int, int] = {}
        self._regions: list[MappedRegion] = []
        self._pointers: dict[PointerPath, int] = {}
        self._allocations: Counter[str] = Counter()
        self._imports = sorted(address for address in image.imports if not image.section_at(address))

    def checkpoint(self) -> Callable[[], None]:
        """Call the result to put all memory back as it is now."""
        restore_ram = self.ram.checkpoint()
        regions = [replace(region) for region in self._regions]
        pointers = dict(self._pointers)
        allocations = self._allocations.copy()
        outside = dict(self._bytes)
        forgives_null = self.forgives_null

        def restore() -> None:
            restore_ram()
            self.forgives_null = forgives_null
            self._regions = [replace(region) for region in regions]
            self._pointers = dict(pointers)
            self._allocations = allocations.copy()
            self._bytes.clear()
            self._bytes.update(outside)

        return restore

    def outside_ram(self) -> Iterator[tuple[int, bytes]]:
        """Each run of bytes that was written there."""
        for _, run in groupby(enumerate(sorted(self._bytes)), lambda item: item[1] - item[0]):
            addresses = [address for _, address in run]
            yield addresses[0], bytes(self._bytes[address] for address in addresses)

    def pointer(self, path: PointerPath) -> int:
        """The fresh pointer that the code reaches by this path."""
        if path not in self._pointers:
            if len(self._regions) == _MAX_POINTERS:
                raise Stop("pointer-limit", f"it took {_MAX_POINTERS} fresh pointers, as along an endless list")
            self._pointers[path] = _FIRST_POINTER + len(self._regions) * _SPACING
            self._regions.append(MappedRegion(path, self._pointers[path], "pointers"))
        return self._pointers[path]

    def pointer_at(self, address: int) -> int:
        """The pointer that is kept at an address. A null one is replaced by a fresh one."""
        if not self.load(address, 8):
            self.store(address, 8, self.pointer(self._path_kept_at(address)))
        return self.load(address, 8)

    def _path_kept_at(self, address: int) -> PointerPath:
        region = self.region_at(address) if self.ram.view(address) is None else None
        if region and region.path and region.pointer is not None:
            return region.path.field(address - region.pointer)
        return PointerPath.address(address).field(0)

    def allocate(self, name: str, kind: Kind) -> int:
        """A new pointer, which the machine file may have named already.

        An unknown function that is called in a loop is probably no allocator, and soon repeats its result.
        """
        if kind != "pointers" or self._allocations[name] < _DISTINCT_RESULTS:
            self._allocations[name] += 1
        count = self._allocations[name]
        pointer = self.pointer(PointerPath.result(name, ordinal=count))
        self._regions[(pointer - _FIRST_POINTER) // _SPACING].kind = kind
        return pointer

    def region_at(self, address: int) -> MappedRegion | None:
        """Of an address outside RAM. None means a plain address, where a device may be."""
        index = (address - _FIRST_POINTER + _SPACING // 2) // _SPACING
        if 0 <= index < len(self._regions):
            return self._regions[index]
        if self._regions and _FIRST_POINTER <= address < _KERNEL_SPACE:
            return MappedRegion(None, None, "zeros", is_shared=True)
        if (after := bisect_right(self._imports, address)) and address - self._imports[after - 1] < PAGE:
            start = self._imports[after - 1]
            return MappedRegion(PointerPath.address(start), start, "pointers", is_shared=True)
        if self.forgives_null and not _NULL_REACH <= address < (1 << 64) - _NULL_REACH:
            return MappedRegion(None, 0 if address < _NULL_REACH else 1 << 64, "zeros", is_shared=True)
        return None

    def load(self, address: int, width: int) -> int:
        """As the code would: 8 untouched bytes of fresh memory hold a pointer to more."""
        region = self.region_at(address) if width == 8 and not self.is_written(address, width) else None
        if region and region.kind == "pointers" and region.pointer is not None:
            self.store(address, 8, self.pointer(self._path_kept_at(address)))
        return int.from_bytes(self.read(address, width), "little")

    def store(self, address: int, width: int, value: int) -> None:
        self.write(address, (value % (1 << 8 * width)).to_bytes(width, "little"))

    def is_written(self, address: int, size: int) -> bool:
        return self.ram.view(address) is not None or any(at in self._bytes for at in range(address, address + size))

    def read(self, address: int, size: int) -> bytes:
        head = bytes((self.ram.view(address) or b"")[:size])
        self.slow_bytes += size - len(head)
        return head + bytes(self._bytes.get(at, 0) for at in range(address + len(head), address + size))

    def write(self, address: int, data: bytes) -> None:
        if view := self.ram.view(address):
            fitting = min(len(view), len(data))
            view[:fitting] = data[:fitting]
            address, data = address + fitting, data[fitting:]
        if len(self._bytes) + len(data) > _MAX_BYTES:
            raise Stop("memory-limit", f"it wrote {_MAX_BYTES} bytes outside RAM, up to {address:#x}; give it `ram`")
        self.slow_bytes += len(data)
        self._bytes.update(enumerate(data, address))
