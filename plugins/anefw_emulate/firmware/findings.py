"""What commands do to registers when they are sent."""

from dataclasses import dataclass
from typing import Any

from anefw import Address, MmioAccess
from anefw.code import UserNames


@dataclass(frozen=True, kw_only=True)
class CommandAccess(MmioAccess):
    """A register that one instruction reached while a command's example ran. `repeats` counts how often."""

    view = "command_accesses"
    subject = "{id:#x} in {dispatcher:#x}"
    index = ("id",)

    dispatcher: Address
    """As in `commands`."""
    id: Address
    """The command's number."""
    command: str | None
    """The command's name."""
    after_others: bool
    """Whether other commands had been sent first: those in `after` of `command_examples`."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return super().renamed(names) | {"command": names.command(self.dispatcher, self.id)}
