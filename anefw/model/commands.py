"""Findings about what a firmware or a kext lets its host ask for."""

from dataclasses import dataclass
from typing import Literal

from anefw.model.findings import Address, Finding, Hex


@dataclass(frozen=True, kw_only=True)
class Command(Finding):
    """An id that a dispatcher treats otherwise than the ids it does not know."""

    view = "commands"
    subject = "{id:#x} in {dispatcher_name}"
    summary = "{name} is handled by {handler_name}"
    index = ("dispatcher", "id")

    dispatcher: Address
    id: Address
    name: str | None
    handler: Address | None
    """The arm itself if the handler is inlined, and None if its table is not found."""
    dispatcher_name: str
    handler_name: str | None
    dispatch: Literal["direct", "virtual", "table", "inline"]
    arm: Address
    """Where the dispatcher goes once it has told this id from the others."""
    message: str | None = None
    """How the dispatcher reaches the message, as a path like `arg1`. None if it is given the id alone."""
    id_offset: Hex | None = None
    id_size: int | None = None
    id_mask: Address | None = None
    """The bits that hold the id, if not all of those bytes do."""
    object: str | None = None
    """Of a virtual call: the path of the object, like `arg0`."""
    object_address: Address | None = None
    """Where that object is, if it is a global one."""
    vtable: Address | None = None
    vtable_offset: Hex | None = None
    basis: str
    """Why the function is taken for a dispatcher, and not an ordinary switch."""


@dataclass(frozen=True, kw_only=True)
class CommandRead(Finding):
    """Bytes of the message that a command's handler reads: at `offset`, plus any multiple of each stride."""

    view = "command_reads"
    subject = "{id:#x} in {dispatcher:#x}"
    summary = "reads {width} bytes at offset {offset:#x} of the message"
    index = ("dispatcher", "id")

    dispatcher: Address
    id: Address
    name: str | None
    offset: Hex
    width: int
    strides: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ExternalMethod(Finding):
    """An entry of an IOKit user client's dispatch table. A count or size of None is not checked."""

    view = "external_methods"
    subject = "selector {selector} of {method_table:#x}"
    summary = "is handled by {handler_name}"

    method_table: Address
    layout: Literal["IOExternalMethodDispatch", "IOExternalMethodDispatch2022"]
    dispatcher: Address
    """The function that uses the table."""
    selector: int
    handler: Address
    handler_name: str
    scalar_inputs: int | None
    structure_input_size: int | None
    scalar_outputs: int | None
    structure_output_size: int | None
    allows_async: bool | None = None
    entitlement: str | None = None
