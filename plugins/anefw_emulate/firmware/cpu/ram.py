"""The memory that Unicorn reaches by itself."""

import ctypes
import mmap
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

from anefw import UnsupportedError
from anefw.arm64 import Instruction, decode

PAGE = 0x1000
_ZEROS = bytes(PAGE)
_MAX_RANGES = 256
"""Unicorn aborts the process at about a thousand ranges, gaps included."""


class Ram:
    """Whole pages of zeros. The host supplies each when it is first touched."""

    def __init__(self, wanted: Iterable[range]) -> None:
        self.ranges = _merged(wanted)
        if len(self.ranges) > _MAX_RANGES:
            raise UnsupportedError(f"memory lies in {len(self.ranges)} ranges, and the emulator holds {_MAX_RANGES}")
        self._starts = [span.start for span in self.ranges]
        self._views = [_reserve(span) for span in self.ranges]

    def view(self, address: int) -> memoryview | None:
        """From an address to the end of its range."""
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address >= self.ranges[index].stop:
            return None
        return self._views[index][address - self._starts[index] :]

    def instruction(self, address: int) -> Instruction:
        return decode(int.from_bytes((self.view(address) or b"")[:4], "little"))

    def used_pages(self) -> list[int]:
        """The addresses of the pages that are not all zeros. Reading an untouched page takes no memory."""
        import numpy as np

        pages = []
        for span, view in zip(self.ranges, self._views, strict=True):
            words = np.frombuffer(view, np.uint64).reshape(-1, PAGE // 8)
            pages += [span.start + PAGE * int(index) for index in np.flatnonzero(words.max(axis=1))]
        return pages

    def checkpoint(self) -> Callable[[], None]:
        """Call the result to put every byte back as it is now. Only the pages in use are copied."""
        saved = {page: bytes(self._page(page)) for page in self.used_pages()}

        def restore() -> None:
            for page in {*saved, *self.used_pages()}:
                self._page(page)[:] = saved.get(page, _ZEROS)

        return restore

    def _page(self, address: int) -> memoryview:
        return (self.view(address) or memoryview(b""))[:PAGE]

    def host_addresses(self) -> Iterator[tuple[range, int]]:
        for span, view in zip(self.ranges, self._views, strict=True):
            yield span, ctypes.addressof(ctypes.c_char.from_buffer(view))

    def gaps(self) -> Iterator[range]:
        starts, stops = [0, *(span.stop for span in self.ranges)], [*self._starts, 1 << 64]
        return (range(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop)


def _merged(wanted: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(filter(None, wanted), key=lambda span: span.start):
        start, stop = span.start - span.start % PAGE, span.stop + -span.stop % PAGE
        if start < 0 or stop > 1 << 64:
            raise UnsupportedError(f"memory from {span.start:#x} to {span.stop:#x} does not fit 64-bit addresses")
        if merged and start <= merged[-1].stop:
            start, stop = merged[-1].start, max(stop, merged.pop().stop)
        merged.append(range(start, stop))
    return merged


def _reserve(span: range) -> memoryview:
    try:
        return memoryview(mmap.mmap(-1, span.stop - span.start, access=mmap.ACCESS_COPY))
    except (OSError, OverflowError):
        raise UnsupportedError(f"this computer cannot hold RAM from {span.start:#x} to {span.stop:#x}") from None
