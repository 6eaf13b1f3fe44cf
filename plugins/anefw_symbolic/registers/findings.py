"""The rows of a register map."""

from dataclasses import dataclass
from typing import Literal

from anefw import Address, Finding, Hex

AccessMode = Literal["read", "write", "read-write"]


@dataclass(frozen=True, kw_only=True)
class MmioRegister(Finding):
    """A register, or an array of them, with all that one image does to it."""

    view = "mmio_registers"
    subject = "{offset:#x} in {device}"
    summary = "{name}: {access}, {width} bytes"
    index = ("offset",)

    image: str
    device: str
    offset: Hex
    address: Address | None
    """If the device's base is absolute."""
    name: str | None
    width: int
    access: AccessMode
    strides: tuple[int, ...]
    counts: tuple[int | None, ...]
    """For each stride, how many elements are known to exist."""
    fields: tuple[str, ...]
    bits_set: Address | None
    bits_cleared: Address | None
    bits_tested: Address | None
    values_written: tuple[str, ...]
    polled: bool
    from_table: bool
    """Whether a table of the driver's gives the offset, which may then hold for one chip only."""
    functions: tuple[str, ...]
    name_support: str | None
    """Why the device is taken for the one that the spec describes."""


@dataclass(frozen=True, kw_only=True)
class MmioField(Finding):
    """Bits of a register that the code treats alike."""

    view = "mmio_fields"
    subject = "bits {msb}:{lsb} of {offset:#x} in {device}"
    summary = "{name}: {uses}"
    index = ("offset",)

    image: str
    device: str
    offset: Hex
    msb: int
    lsb: int
    name: str | None
    uses: tuple[str, ...]
    """Any of `set`, `cleared`, `replaced` and `tested`."""
