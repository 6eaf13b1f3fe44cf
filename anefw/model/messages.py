"""Findings about what a command's message must hold, and what it then does."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from anefw.code.naming import UserNames
from anefw.code.paths import PointerPath
from anefw.model.findings import Address, Finding, Hex


class RegisterValue(NamedTuple):
    """What a register of the processor holds."""

    name: str
    """`x0` to `x30`, `sp`, `sp_el0`, or a system register by its encoding, such as `S3_0_C0_C0_5`."""
    value: int

    def __str__(self) -> str:
        return f"{self.name}={self.value:#x}"


class Setting(NamedTuple):
    """A value that a dispatcher's caller must give it, beside the message."""

    place: PointerPath
    """An argument, or the memory that the path's last step would load."""
    width: int
    """In bytes."""
    value: int

    def __str__(self) -> str:
        place = self.place if self.place.argument is None else f"x{self.place.argument}"
        return f"u{8 * self.width} {place}={self.value:#x}"


@dataclass(frozen=True, kw_only=True)
class Boot(Finding):
    """How far the firmware got in the emulator, before its commands were analysed."""

    view = "boots"
    subject = "{dispatcher:#x}"
    summary = "{stop}: {details}"

    dispatcher: Address
    """As in `commands`."""
    stop: str
    """`dispatcher` if the firmware called it, `no-entry` if there is nothing to start, or why the run ended."""
    details: str
    """That in words."""
    instructions: int
    """How many were executed."""
    message: Address
    """Where the message lies."""
    registers: tuple[str, ...]
    """What the dispatcher is called with, each as `NAME=VALUE`."""
    register_values: tuple[RegisterValue, ...] = ()
    """`registers`, as the values that analyses compute with."""


@dataclass(frozen=True, kw_only=True)
class BootMemory(Finding):
    """A range of the booted machine's addresses."""

    view = "_boot_memory"

    dispatcher: Address
    kind: Literal["ram", "fresh", "changed", "mapped"]
    """`fresh` is behind pointers that nobody gave, `changed` differs from the file, and `mapped` is virtual."""
    address: Address
    size: int
    data: bytes = b""
    physical: Address | None = None


@dataclass(frozen=True, kw_only=True)
class _OfCommand(Finding):
    subject = "{id:#x} in {dispatcher:#x}"
    index = ("dispatcher", "id")

    dispatcher: Address
    """As in `commands`."""
    id: Address
    """The command's number."""
    command: str | None
    """The command's name."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return {"command": names.command(self.dispatcher, self.id)}


@dataclass(frozen=True, kw_only=True)
class CommandField(_OfCommand):
    """A field of a command's message or reply. A call that has no message counts x0 to x7 as one, 8 bytes each."""

    view = "command_fields"
    summary = "{direction} field of {width} bytes at offset {offset:#x}"

    offset: Hex
    """Bytes from the start of the message."""
    width: int
    """In bytes."""
    direction: Literal["in", "out", "in-out"]
    """Whether the firmware reads it, writes it, or both."""
    name: str | None
    """`id`, `status`, a register, or the name that an assertion or the notes give it."""
    minimum: Address | None
    """The least value that is accepted, unsigned. None if it is not read, or if the analysis did not finish."""
    maximum: Address | None
    """The greatest, likewise."""
    array_offset: Hex | None = None
    """If each record of an array has this field: where the first record starts. `offset` is in that record."""
    stride: Hex | None = None
    """The bytes from one record to the next."""
    count: int | None = None
    """How many records there are, or with `count_offset` how many at the most. None if that is not known."""
    count_offset: Hex | None = None
    """The field that says how many records there are."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return super().renamed(names) | {"name": names.command_field(self.dispatcher, self.id, self.offset)}


@dataclass(frozen=True, kw_only=True)
class CommandCondition(_OfCommand):
    """Something that must hold, or the command is rejected."""

    view = "command_conditions"
    summary = "needs {condition}"

    condition: str
    """In C, over the fields, `length`, and the firmware's state by its path, such as `arg0->0x20`."""
    on_failure: Literal["assertion", "panic", "error"]
    """The firmware stops with a message, stops without one, or returns an error."""
    message: str | None
    """What it logs then: usually the assertion's own text."""
    result: Address | None
    """The error's number, if it is always the same."""
    address: Address | None
    """Where the code goes when the condition fails. None if it does not branch on it."""
    portable_condition: str | None = None
    """`condition` with `state` for each path to the firmware's state, so that two builds can be compared."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        texts = {"condition": self.condition, "portable_condition": self.portable_condition}
        renamed = {key: text and names.condition(self.dispatcher, self.id, text) for key, text in texts.items()}
        return super().renamed(names) | renamed


@dataclass(frozen=True, kw_only=True)
class CommandFlow(_OfCommand):
    """Bits of a message that reach a device register."""

    view = "command_flows"
    summary = "offset {offset:#x} reaches {bits} bits of register {register_offset:#x} from bit {lsb}"

    offset: Hex
    """The field, as in `command_fields`."""
    field_lsb: int
    """The first bit that is taken from it."""
    base: str
    """As in `mmio_accesses`."""
    register_offset: Hex
    """The register's `offset` in `mmio_accesses`. For an array of registers, that of the first."""
    lsb: int
    """The first bit of the register that it reaches."""
    bits: int
    """How many bits of the register."""
    copied: bool
    """Whether the bits arrive unchanged. If not, they are computed from the field."""
    address: Address
    """Of the instruction that writes the register."""


@dataclass(frozen=True, kw_only=True)
class CommandPlan(_OfCommand):
    """A message from the solver, before it is tried."""

    view = "_command_plans"

    message: bytes
    """The whole message, with its id."""
    length: int
    """The length to send with it."""
    length_register: str | None
    """Where the dispatcher is given that length."""
    settings: tuple[str, ...]
    """What else its caller must give it, each as `TYPE PLACE=VALUE`."""
    after: tuple[str, ...]
    """The commands to send first, each with its own example."""
    status_offset: Hex | None
    """Where the reply has its status. None if x0 holds the result."""
    status_width: int | None
    """The status's size in bytes."""
    solved: bool
    """Whether the solver found a path that accepts it. If not, it meets the conditions of the first path."""
    handler_argument: int | None = None
    """Which argument of the handler is the message, from 0. None if the handler is not given it."""
    setting_values: tuple[Setting, ...] = ()
    """`settings`, as the values that analyses compute with."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        after = tuple(names.command_called(self.dispatcher, label) or label for label in self.after)
        return super().renamed(names) | {"after": after}


@dataclass(frozen=True, kw_only=True)
class CommandExample(CommandPlan):
    """A message from the solver, and what happened when the emulated firmware was sent it."""

    view = "command_examples"
    summary = "{outcome}: {details}"

    outcome: str
    """`completed` if its own code ran to the end with no rejection. Else `rejected`, or the reason for the stop."""
    details: str
    """That in words."""
    instructions: int | None = None
    """How many the command executed. None, like the next three, if one of `after` failed and it was not sent."""
    result: Address | None = None
    """x0, if the dispatcher returned. Where a secure monitor returns its caller's saved registers, theirs."""
    reply: bytes | None = None
    """The message as the handler left it, without its closing zeros."""
    console: str | None = None
    """What the code printed."""
