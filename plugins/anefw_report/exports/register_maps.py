"""Registers in one form, whether a spec describes them or a driver's code shows them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

_MOST_LISTED = 256


class Dimension(NamedTuple):
    length: int | None
    stride: int

    def __str__(self) -> str:
        return f"{self.length or 'an unknown number of'} elements, {self.stride:#x} bytes apart"


class Known(NamedTuple):
    """How something is known."""

    evidence: str | None
    source: str = ""


class MapField(NamedTuple):
    name: str
    lsb: int
    width: int
    known: Known
    doc: str = ""
    scale: int = 1
    enum: Mapping[int, str] = {}


class MapRegister(NamedTuple):
    """A register, or an array of them."""

    name: str
    address: int
    known: Known
    doc: str = ""
    fields: Sequence[MapField] = ()
    dimensions: Sequence[Dimension] = ()
    """The outermost first."""
    width: int = 4
    reset: int | None = None
    reset_evidence: str | None = None

    def elements(self) -> Iterator[tuple[tuple[int, ...], int]]:
        """The indices and address of each. Of a dimension of unknown or huge length, only the first is listed."""
        lengths = (one.length if one.length and one.length <= _MOST_LISTED else 1 for one in self.dimensions)
        for indices in product(*map(range, lengths)):
            yield indices, self.address + sum(i * one.stride for i, one in zip(indices, self.dimensions, strict=True))


class Block(NamedTuple):
    name: str
    registers: Sequence[MapRegister]
    doc: str = ""
    base: int | None = None
    """The physical address from which the registers' addresses count, if it is known."""
    remarks: Sequence[str] = ()
    """What the user says of it."""
