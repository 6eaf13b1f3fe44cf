"""The rows of a register map."""

from dataclasses import dataclass
from typing import Literal

from anefw import Address, Finding, Hex

AccessMode = Literal["read", "write", "read-write"]
NameSource = Literal["spec", "notes"]


@dataclass(frozen=True, kw_only=True)
class MmioRegister(Finding):
    """A register, or an array of them, with all that one image does to it."""

    view = "mmio_registers"
    subject = "{offset:#x} in {device}"
    summary = "{name}: {access}, {width} bytes"
    index = ("offset",)

    image: str
    device: str
    """As in `mmio_accesses`."""
    offset: Hex
    """Bytes from the start of the device."""
    address: Address | None
    """The register's address, if the device's base is absolute."""
    name: str | None
    """From the notes, or from the spec if the device fits it."""
    width: int
    """In bytes."""
    access: AccessMode
    """What the code does to it."""
    strides: tuple[int, ...]
    """The bytes that each index of an array adds to the offset."""
    counts: tuple[int | None, ...]
    """For each stride, how many elements are known to exist."""
    fields: tuple[str, ...]
    """The bit ranges that `mmio_fields` has for it."""
    bits_set: Address | None
    """The bits that any read-modify-write forces to 1."""
    bits_cleared: Address | None
    """The bits that any read-modify-write forces to 0."""
    bits_tested: Address | None
    """The bits on which any condition depends."""
    values_written: tuple[str, ...]
    """Up to 32 constants that the code writes to it, in hex."""
    polled: bool
    """Whether a loop waits on it."""
    from_table: bool
    """Whether a table of the driver's gives the offset, which may then hold for one chip only."""
    functions: tuple[str, ...]
    """The names of the functions that reach it."""
    name_support: str | None
    """Why the device is taken for the one that the spec describes."""
    basis: tuple[str, ...] = ()
    """Why it is taken for a register: each `basis` of its accesses, or `executed` or `traced` if one was seen."""
    device_name: str | None = None
    """The user's name for the device."""
    named_by: NameSource | None = None
    """Where `name` is from."""


@dataclass(frozen=True, kw_only=True)
class MmioField(Finding):
    """A run of bits in a register that the code sets, clears, replaces, tests or packs together."""

    view = "mmio_fields"
    subject = "bits {msb}:{lsb} of {offset:#x} in {device}"
    summary = "{name}: {uses}"
    index = ("offset",)

    image: str
    device: str
    """As in `mmio_registers`."""
    offset: Hex
    """The register's, as in `mmio_registers`."""
    msb: int
    """The highest bit."""
    lsb: int
    """The lowest bit."""
    name: str | None
    """Of the field with exactly these bits in the notes or the spec, if there is one."""
    uses: tuple[str, ...]
    """Any of `set`, `cleared`, `replaced`, `tested` and `packed`, which is shifted into a value that is written.
    It is empty if only the notes have the field."""
    device_name: str | None = None
    """The user's name for the device."""
    named_by: NameSource | None = None
    """Where `name` is from."""
