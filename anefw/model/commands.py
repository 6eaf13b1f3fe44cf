"""Findings about what a firmware or a kext lets its host ask for."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from anefw.code.naming import UserNames
from anefw.code.paths import Location
from anefw.model.findings import Address, Finding, Hex


class MessageLoad(NamedTuple):
    """An instruction that loads from a message."""

    address: int
    offset: int
    """Where in the message it loads from, in bytes."""


@dataclass(frozen=True, kw_only=True)
class Command(Finding):
    """A command: an id that a dispatcher treats otherwise than the ids it does not know."""

    view = "commands"
    subject = "{id:#x} in {dispatcher_name}"
    summary = "{name} is handled by {handler_name}"
    index = ("dispatcher", "id")

    dispatcher: Address
    """The address of the function that tells the ids apart."""
    id: Address
    """The command's number."""
    name: str | None
    """From a table in the image or from the notes, never from a published one."""
    handler: Address | None
    """The address of the function that handles it: `arm` if it is inlined, and None if its table is not found."""
    dispatcher_name: str
    """The dispatcher's name in `functions`."""
    handler_name: str | None
    """The handler's name in `functions`."""
    dispatch: Literal["direct", "virtual", "table", "inline", "acknowledge"]
    """How the handler is reached. With `acknowledge` there is none: only a table of names tells of the command."""
    arm: Address
    """Where the dispatcher goes once it has told this id from the others."""
    message: str | None = None
    """How the dispatcher reaches the message, as a path like `arg1`. None if it is given the id alone."""
    id_offset: Hex | None = None
    """Where in the message the id is, in bytes."""
    id_size: int | None = None
    """The id's size in bytes."""
    id_mask: Address | None = None
    """The bits that hold the id, if not all of those bytes do."""
    object: str | None = None
    """Of a virtual call: the path of the object, like `arg0`."""
    object_address: Address | None = None
    """Where that object is, if it is a global one."""
    vtable: Address | None = None
    """Of a virtual call: the address of the table."""
    vtable_offset: Hex | None = None
    """Where in that table the handler is, in bytes."""
    basis: str
    """Why the function is taken for a dispatcher, and not an ordinary switch."""
    id_argument: int | None = None
    """If there is no message: which argument is the id, from 0."""
    message_path: Location | None = None
    """`message`, as the value that analyses compute with."""
    object_path: Location | None = None
    """`object`, likewise."""
    message_loads: tuple[MessageLoad, ...] = ()
    """The instructions at which the dispatcher may first read the message, each with the offset that it reads."""
    named_by: Literal["table", "notes"] | None = None
    """Where `name` is from."""

    @property
    def own_entries(self) -> frozenset[int]:
        """A run has reached the command once it is at one of these. One that is only acknowledged has none."""
        if self.dispatch == "acknowledge":
            return frozenset()
        return frozenset({self.arm} if self.handler is None else {self.arm, self.handler})

    def renamed(self, names: UserNames) -> dict[str, Any]:
        name = names.command(self.dispatcher, self.id)
        return {
            "name": name,
            "named_by": name and "notes",
            "dispatcher_name": names.at(self.dispatcher),
            "handler_name": self.handler_name and names.at(self.handler),
        }


@dataclass(frozen=True, kw_only=True)
class CommandRead(Finding):
    """Bytes of the message that a command's handler reads: at `offset`, plus any multiple of each stride."""

    view = "command_reads"
    subject = "{id:#x} in {dispatcher:#x}"
    summary = "reads {width} bytes at offset {offset:#x} of the message"
    index = ("dispatcher", "id")

    dispatcher: Address
    """As in `commands`."""
    id: Address
    """The command's number."""
    command: str | None
    """The command's name."""
    offset: Hex
    """Bytes from the start of the message."""
    width: int
    """The size of the read in bytes."""
    strides: tuple[int, ...] = ()
    """The bytes that each index of an array adds."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        names.command_field(self.dispatcher, self.id, self.offset)  # A note on it is about something that exists.
        return {"command": names.command(self.dispatcher, self.id)}


@dataclass(frozen=True, kw_only=True)
class ExternalMethod(Finding):
    """An entry of an IOKit user client's dispatch table. A count or size of None is not checked."""

    view = "external_methods"
    subject = "selector {selector} of {method_table:#x}"
    summary = "is handled by {handler_name}"

    method_table: Address
    """The address of the table."""
    layout: Literal["IOExternalMethodDispatch", "IOExternalMethodDispatch2022"]
    """The type of its entries."""
    dispatcher: Address
    """The address of the function that uses the table."""
    selector: int
    """The entry's position, by which callers choose it."""
    handler: Address
    """The address of the function that it calls."""
    handler_name: str
    """That function's name in `functions`."""
    scalar_inputs: int | None
    """How many scalars it takes."""
    structure_input_size: int | None
    """The bytes of the structure that it takes."""
    scalar_outputs: int | None
    """How many scalars it returns."""
    structure_output_size: int | None
    """The bytes of the structure that it returns."""
    allows_async: bool | None = None
    """Whether it may be called asynchronously. Only the 2022 layout says."""
    entitlement: str | None = None
    """What the caller must be entitled to. Only the 2022 layout says."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        names.command(self.dispatcher, self.selector)  # A note on it is about something that exists.
        return {"handler_name": names.at(self.handler)}
