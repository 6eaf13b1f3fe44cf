"""What happened when commands were sent."""

from dataclasses import dataclass

from anefw import Address, Finding, MmioAccess


@dataclass(frozen=True, kw_only=True)
class CommandRun(Finding):
    """A command, sent to its dispatcher in the emulator, in a message that is otherwise zero."""

    view = "command_runs"
    subject = "{id:#x} in {dispatcher:#x}"
    summary = "{name}: {stop} after {instructions} instructions and {accesses} accesses"
    index = ("dispatcher", "id")

    dispatcher: Address
    """As in `commands`."""
    id: Address
    """The command's number."""
    name: str | None
    """The command's name."""
    after_others: bool
    """Whether the other commands had been sent first, and not none."""
    stop: str
    """Why the run ended, such as `returned`, `trap` or `unsendable`."""
    details: str
    """That in words."""
    instructions: int
    """How many were executed."""
    accesses: int
    """How many times device registers were read or written."""
    result: Address | None
    """x0, if the dispatcher returned."""
    reply: bytes
    """The message as the handler left it, without its closing zeros."""
    reply_offsets: tuple[int, ...]
    """The offsets of the bytes of it that changed."""
    console: str
    """What the code printed."""


@dataclass(frozen=True, kw_only=True)
class CommandAccess(MmioAccess):
    """A register that one instruction reached in a run of `command_runs`. `repeats` counts how often."""

    view = "command_accesses"
    subject = "{id:#x} in {dispatcher:#x}"
    index = ("id",)

    dispatcher: Address
    """As in `commands`."""
    id: Address
    """The command's number."""
    name: str | None
    """The command's name."""
    after_others: bool
    """Whether the other commands had been sent first, and not none."""
