"""What happened when commands were sent."""

from dataclasses import dataclass

from anefw import Address, Finding, MmioAccess


@dataclass(frozen=True, kw_only=True)
class CommandRun(Finding):
    """A command, sent to its dispatcher in a message that is otherwise zero."""

    view = "command_runs"
    subject = "{id:#x} in {dispatcher:#x}"
    summary = "{name}: {stop} after {instructions} instructions and {accesses} accesses"
    index = ("dispatcher", "id")

    dispatcher: Address
    id: Address
    name: str | None
    after_others: bool
    """Whether the other commands had been sent first, and not none."""
    stop: str
    details: str
    instructions: int
    accesses: int
    result: Address | None
    """x0, if the dispatcher returned."""
    reply: bytes
    """The message as the handler left it, without its closing zeros."""
    reply_offsets: tuple[int, ...]
    """The bytes of it that changed."""
    console: str


@dataclass(frozen=True, kw_only=True)
class CommandAccess(MmioAccess):
    """A register that one instruction reached in such a run. `repeats` counts how often; `value` is the only one."""

    view = "command_accesses"
    subject = "{id:#x} in {dispatcher:#x}"
    index = ("id",)

    dispatcher: Address
    id: Address
    name: str | None
    after_others: bool
