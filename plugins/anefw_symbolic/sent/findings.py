"""What is reported of a message that is sent."""

from dataclasses import dataclass
from typing import Any, Literal

from anefw import Address, Finding, Hex
from anefw.code import UserNames

SenderBasis = Literal["register", "shared memory", "transport"]


@dataclass(frozen=True, kw_only=True)
class SentField(Finding):
    """A field that a driver fills in, in a message that it passes to a function that sends."""

    view = "sent_fields"
    subject = "{id:#x} from {function}"
    summary = "{width} bytes at offset {offset:#x}"

    function: str
    """The function that builds the message, itself or through helpers."""
    address: Address
    """Of its call. One call may send several messages, which differ in `id` or `length`."""
    sender: str
    """The function that it calls to send the message."""
    id: Hex
    """The constant of 16 or 32 bits that tells the messages of one sender apart."""
    length: int | None
    """The message's, in bytes. None if it is known only at run time, and then only its first fields are listed."""
    offset: Hex
    """Bytes from the start of the message."""
    width: int
    """In bytes. Compilers merge stores of constants, so those are cut into 32-bit words."""
    value: Address | None
    """None if it is known only at run time."""
    basis: SenderBasis
    """What shows that the message leaves: the code that takes it writes a device's `register`, or copies it to
    `shared memory` behind a barrier, or is an import whose name says that it is a `transport`."""
    sender_address: Address | None = None
    """Where `sender` is."""
    command: str | None = None
    """The user's name for the message. The notes have it among the `dispatchers`, under its sender."""
    name: str | None = None
    """The user's name for the field."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        sender = self.sender_address
        return {
            "function": names.function(self.function, self.address),
            "sender": names.at(sender),
            "command": names.command(sender, self.id),
            "name": names.command_field(sender, self.id, self.offset),
        }
