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
    address: Address | None = None
    """Of the instruction. A trace may not know it."""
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
    device: str | None = None
    """What the base points into, under one name for the whole image. None if only the base is known."""
    base_offset: Hex | None = None
    """Where in the device the base points. None if that depends on the caller."""
    base_strides: tuple[int, ...] = ()
    """What the callers' indices add to that."""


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
    counts: tuple[int | None, ...] = ()
    """For each stride, the rounds of the loop that takes it, if they are constant."""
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
    register: str | None = None
    """Its name, if a spec or a trace gives one."""
    label: str | None = None
    """Which run or trace an executed or traced access belongs to."""
    seq: int | None = None
    """Its place in that run or trace."""
    time: float | None = None
    time_unit: str | None = None
    """`instructions` for emulated code: how many had been executed. A trace may have `ns`, or no clock."""
    repeats: int | None = None
    """How many identical accesses in a row this one stands for."""
    made_up: bool | None = None
    """Of an executed read: whether the emulator invented the value, for want of a device that knows it."""


@dataclass(frozen=True, kw_only=True)
class MmioCall(MmioAccess):
    """A call to a small accessor function, as the access that it makes with this caller's arguments."""

    view = "mmio_calls"

    instruction: Address
    """The `address` of the load or store in `mmio_accesses`."""
    callee: str | None = None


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
