"""Findings about device registers, whether they were derived, executed or traced."""

from dataclasses import dataclass
from typing import Literal

from anefw.model.findings import Address, Finding, Hex

Origin = Literal["symbolic", "executed", "traced"]
Direction = Literal["read", "write"]
Comparison = Literal["==", "!=", "<", "<=", ">", ">="]


@dataclass(frozen=True, kw_only=True)
class _MmioSite(Finding):
    """An instruction, and the register it reaches: `base + offset`, plus any multiple of each stride."""

    subject = "{function} at {address:#x}"

    origin: Origin
    function: str | None = None
    address: Address
    """Of the instruction."""
    section: str | None = None
    section_offset: Hex | None = None
    width: int
    base: str
    """A path such as `arg0->0x10`, or an absolute address in hex."""
    base_address: Address | None = None
    """The base as a number, when it is absolute."""
    offset: Hex | None
    """None when the instruction has no single offset."""
    strides: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MmioAccess(_MmioSite):
    """An instruction that reads or writes a device register."""

    view = "mmio_accesses"
    summary = "{direction} of {width} bytes at offset {offset} from {base}"
    index = ("address",)

    direction: Direction
    table_offsets: tuple[int, ...] = ()
    """The offsets that constant tables hold for it, usually one table for each chip."""
    candidate_offsets: tuple[int, ...] = ()
    """The offsets that callers, or different paths, are seen to give it."""
    element: int | None = None
    """In an unrolled loop, which element of the array this instruction reaches."""
    value: Address | None = None
    """The value, if it is always the same."""
    bits_set: Address | None = None
    """Of the write in a read-modify-write: the bits forced to 1."""
    bits_cleared: Address | None = None
    """Likewise, the bits forced to 0."""
    bits_replaced: Address | None = None
    """Likewise, the bits that get a value known only at run time."""
    bits_tested: Address | None = None
    """Of a read: the bits on which a condition depends."""
    basis: str | None = None
    """Why the base is taken for a device."""


@dataclass(frozen=True, kw_only=True)
class MmioCall(MmioAccess):
    """A call to a small accessor function, as the access that it makes with this caller's arguments."""

    view = "mmio_calls"

    instruction: Address
    """The `address` of the load or store in `mmio_accesses`."""


@dataclass(frozen=True, kw_only=True)
class MmioPoll(_MmioSite):
    """A loop that reads one register until `register & mask` compares so with `value`."""

    view = "mmio_polls"
    summary = "reads offset {offset} from {base} until (register & {mask}) {comparison} {value}"

    instruction: Address
    """Of the load. It differs from `address` when the loop calls an accessor."""
    mask: Address | None
    comparison: Comparison
    value: Address | None
    """Like `mask`, in the register's own bit positions, and None if known only at run time."""
