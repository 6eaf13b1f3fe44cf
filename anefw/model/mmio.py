"""Findings about device registers, whether they were derived, executed or traced."""

from dataclasses import dataclass
from typing import Any, Literal

from anefw.code.naming import UserNames
from anefw.model.findings import Address, Finding, Hex
from anefw.model.notes import NoteKey

Origin = Literal["symbolic", "executed", "traced"]
Direction = Literal["read", "write"]
Comparison = Literal["==", "!=", "<", "<=", ">", ">="]


@dataclass(frozen=True, kw_only=True)
class _MmioSite(Finding):
    """An instruction, and the register it reaches: `base + offset`, plus any multiple of each stride."""

    subject = "{function} at {address:#x}"

    origin: Origin
    """Whether it was derived from the code (`symbolic`), `executed` in the emulator, or `traced` on a chip."""
    function: str | None = None
    """The name of the function that holds the instruction."""
    address: Address | None = None
    """Of the instruction. A trace may not know it."""
    section: str | None = None
    """The section that holds the instruction."""
    section_offset: Hex | None = None
    """The instruction's distance from the start of that section."""
    width: int
    """The size of the access in bytes."""
    base: str
    """A path such as `arg0->0x10`, the pointer at offset 0x10 of the first argument; or an address in hex."""
    base_address: Address | None = None
    """The base as a number, when it is absolute."""
    offset: Hex | None
    """Bytes from the base. None when the instruction has no single offset."""
    strides: tuple[int, ...] = ()
    """The bytes that each index of an array adds to the offset."""
    device: str | None = None
    """What the base points into, under one name for the whole image. None if only the base is known."""
    base_offset: Hex | None = None
    """Where in the device the base points. None if that depends on the caller."""
    base_strides: tuple[int, ...] = ()
    """What the callers' indices add to that."""
    device_kind: Literal["address", "pointer", "parameter", "several"] | None = None
    """The device is an `address`, a `pointer` that is known by its path, a `parameter` that callers fill, or one of
    `several`."""
    device_address: Address | None = None
    """The device as a number, when it is absolute or is mapped from a known physical address."""
    has_added_offset: bool | None = None
    """Whether an offset that is known only at run time comes on top, as in the base `a+b`."""
    device_name: str | None = None
    """The user's name for the device."""

    def register_at(self, offset: int) -> NoteKey:
        """The register at an offset from the base, with its device and its offset as `mmio_registers` has them."""
        device = self.device or self.base
        start = self.base_offset if self.device else 0
        address = self.device_address if self.device else self.base_address
        if start is None or self.has_added_offset:
            return NoteKey("register", device=device if self.device_kind == "several" else f"{device}+?", offset=offset)
        return NoteKey("register", device=device if address is None else hex(address), offset=start + offset).normal()

    @property
    def devices(self) -> tuple[NoteKey, ...]:
        """What the notes may call its device: as `mmio_registers` does, or as this row does."""
        spellings = (self.register_at(self.offset or 0).device, self.device or self.base)
        return tuple(NoteKey("device", device=device) for device in dict.fromkeys(spellings))

    def renamed(self, names: UserNames) -> dict[str, Any]:
        given = [names.of(device) for device in self.devices]
        return {"function": names.function(self.function, self.address), "device_name": next(filter(None, given), None)}


@dataclass(frozen=True, kw_only=True)
class MmioAccess(_MmioSite):
    """An instruction that reads or writes a device register, at `base + offset` plus any multiple of each stride."""

    view = "mmio_accesses"
    summary = "{direction} of {width} bytes at offset {offset} from {base}"
    index = ("address",)

    direction: Direction
    """What it does to the register."""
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
    """Of the write in a read-modify-write: the bits forced to 0."""
    bits_replaced: Address | None = None
    """Of the write in a read-modify-write: the bits that get a value known only at run time."""
    bits_tested: Address | None = None
    """Of a read: the bits on which a condition depends."""
    basis: str | None = None
    """Why the base is taken for a device."""
    register: str | None = None
    """The register's name, if a spec, a trace or the notes give one."""
    label: str | None = None
    """Which run or trace an executed or traced access belongs to."""
    seq: int | None = None
    """Its place in that run or trace."""
    time: float | None = None
    """When it happened, in `time_unit`."""
    time_unit: str | None = None
    """`instructions` for emulated code: how many had been executed. A trace has `ticks`, or no clock."""
    repeats: int | None = None
    """How many identical accesses in a row this one stands for."""
    made_up: bool | None = None
    """Of an executed read: whether the emulator invented the value, for want of a device that knows it."""
    array_offset: Hex | None = None
    """From an absolute base, an unrolled loop's `offset` is that of its own element. This is that of element 0."""
    packed_masks: tuple[int, ...] = ()
    """Of a write whose value is put together with shifts and masks: the bits of each part."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        offsets = (*self.table_offsets, *self.candidate_offsets) if self.offset is None else (self.offset,)
        given = [names.of(self.register_at(offset)) for offset in offsets]
        return super().renamed(names) | {"register": given[0] if len(given) == 1 else None}


@dataclass(frozen=True, kw_only=True)
class MmioCall(MmioAccess):
    """A call to a small accessor function, as the access that it makes with this caller's arguments."""

    view = "mmio_calls"

    instruction: Address
    """The `address` of the load or store in `mmio_accesses`."""
    callee: str | None = None
    """The name of the accessor."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return super().renamed(names) | {"callee": names.function(self.callee) or names.at(self.instruction)}


@dataclass(frozen=True, kw_only=True)
class MmioPoll(_MmioSite):
    """A loop that reads one register until `register & mask` compares so with `value`."""

    view = "mmio_polls"
    summary = "reads offset {offset} from {base} until (register & {mask}) {comparison} {value}"

    instruction: Address
    """The address of the load. It differs from `address` when the loop calls an accessor."""
    mask: Address | None
    """The bits that are compared, in the register's own positions. None if known only at run time."""
    comparison: Comparison
    """What holds when the loop ends."""
    value: Address | None
    """What they are compared with, in the same positions. None if known only at run time."""
