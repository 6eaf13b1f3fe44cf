"""Merge accesses into registers, and the elements of arrays into their arrays.

0x21000[0x148] with 8 elements, and a plain access to 0x21290     are one register, since that is element 2
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from anefw import MmioAccess, MmioCall
from anefw.code import device_address

ABSOLUTE = ""
"""The device of all registers with an absolute address, which is then their offset."""


@dataclass(eq=False)
class Register:
    offset: int
    counts: dict[int, int | None] = field(default_factory=dict)
    """By stride, the number of elements that are known to exist."""
    accesses: list[MmioAccess] = field(default_factory=list)

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(sorted(self.counts))

    @property
    def width(self) -> int:
        return max(access.width for access in self.accesses)

    @property
    def functions(self) -> set[str]:
        return {access.function for access in self.accesses if access.function}

    @property
    def directions(self) -> set[str]:
        return {access.direction for access in self.accesses}

    def note_count(self, stride: int, count: int | None) -> None:
        self.counts[stride] = max(self.counts.get(stride) or 0, count or 0) or None

    def indices(self, offset: int, strides: Iterable[int] = ()) -> dict[int, int] | None:
        """By stride, the indices that lead to an element, or to a part of the array that has the other `strides`."""
        distance = offset - self.offset
        found = {}
        if distance < 0 or not set(strides) <= self.counts.keys():
            return None
        for stride in sorted(self.counts.keys() - set(strides), reverse=True):
            found[stride], distance = divmod(distance, stride)
        return None if distance else found

    def has(self, indices: dict[int, int]) -> bool:
        return all(index < (self.counts[stride] or 1) for stride, index in indices.items())


def merge(accesses: Iterable[MmioAccess]) -> dict[str, list[Register]]:
    """Each device's registers, in order."""
    accesses = list(accesses)
    followed = {access.callee for access in accesses if isinstance(access, MmioCall)}
    devices: dict[str, dict[int, Register]] = defaultdict(dict)
    for access in accesses:
        for device, offset in _places(access, access.function in followed):
            register = devices[device].setdefault(offset, Register(offset))
            register.accesses.append(access)
            counts = dict(zip(access.strides, access.counts, strict=False))
            for stride in (*access.strides, *access.base_strides):
                register.note_count(stride, counts.get(stride))
    return {device: _with_arrays([found[offset] for offset in sorted(found)]) for device, found in devices.items()}


def _places(access: MmioAccess, is_followed: bool) -> Iterator[tuple[str, int]]:
    """The device and offset of each register that an access may touch.

    If the function was followed from its callers, each call has a row of its own with the arguments filled in. So a
    device or an offset that depends on the caller is left out here.
    """
    start = access.base_offset if access.device else 0
    if is_followed and (start is None or access.device_kind == "parameter"):
        return
    possible = (*access.table_offsets, *(() if is_followed else access.candidate_offsets))
    known = access.offset if access.array_offset is None else access.array_offset
    for register in map(access.register_at, possible if known is None else [known]):
        assert register.device is not None and register.offset is not None
        page = device_address(register.device)
        yield (register.device, register.offset) if page is None else (ABSOLUTE, page + register.offset)


def _with_arrays(registers: list[Register]) -> list[Register]:
    arrays = [register for register in registers if register.counts]
    for array in arrays:
        _join_rounds(array)
    # An array that grows by one element may tell its neighbours' length.
    for _ in range(2):
        _share_counts(arrays)
        registers = [one for one in registers if not any(_absorb(array, one) for array in arrays if array is not one)]
        arrays = [register for register in registers if register.counts]
    return registers


def _join_rounds(array: Register) -> None:
    """A partly unrolled loop takes two strides through one row of registers."""
    for inner in array.strides:
        count = array.counts.get(inner)
        if count and count > 1 and inner * count in array.counts and any(a.element for a in array.accesses):
            rounds = array.counts.pop(inner * count)
            array.counts[inner] = rounds and rounds * count


def _share_counts(arrays: list[Register]) -> None:
    """Arrays that interleave with one stride are the members of one array of blocks."""
    for array in arrays:
        stride = array.strides[-1]
        for other in arrays:
            if other.strides[-1] == stride and abs(other.offset - array.offset) < stride:
                array.note_count(stride, other.counts[stride])


def _absorb(array: Register, part: Register) -> bool:
    """Take in a register that is an element. Lying a whole number of strides away is not enough."""
    indices = array.indices(part.offset, part.strides)
    if not indices or array.width != part.width:
        return False
    callers = array.functions | part.functions
    by_constant_index = all(isinstance(access, MmioCall) and access.callee in callers for access in part.accesses)
    if not (array.has(indices) or by_constant_index or _continues(array, part)):
        return False
    array.accesses += part.accesses
    for stride, index in indices.items():
        array.note_count(stride, index + 1 if index else None)
    return True


def _continues(array: Register, part: Register) -> bool:
    """Whether it is the next round of an unrolled loop whose data stopped being regular."""
    stride = array.strides[-1]
    unrolled = {(access.function, access.direction) for access in array.accesses if access.element}
    return (
        stride > array.width
        and part.offset == array.offset + stride * (array.counts[stride] or 0)
        and any((access.function, access.direction) in unrolled for access in part.accesses)
    )
