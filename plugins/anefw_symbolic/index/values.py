"""What a walk knows of a register, and what it sees in a function."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from anefw_symbolic.index.findings import XrefKind

POINTER_SIZE = 8

# The bases that are known. Any other base is a pointer that is not, and is numbered by where it first appears.
NUMBER, PAGE, IMAGE, STACK, FIRST_ARGUMENT = range(-5, 0)


class Value(NamedTuple):
    """A base and an offset. A `PAGE` is the result of `adrp`, and becomes an address in the `IMAGE` once added to."""

    base: int
    offset: int = 0

    @property
    def address(self) -> int | None:
        return self.offset if self.base == IMAGE else None

    @property
    def number(self) -> int | None:
        return self.offset if self.base == NUMBER else None


THIS = Value(FIRST_ARGUMENT)


class Load(NamedTuple):
    """Where a pointer was loaded from."""

    source: Value
    is_indexed: bool


class Reference(NamedTuple):
    instruction: int
    target: int
    kind: XrefKind
    width: int = 0


Way = Literal["call", "jump", "indirect call", "indirect jump", "onward"]
"""An `onward` transfer is the jump that a short callee ends with, as its caller sees it."""


class Transfer(NamedTuple):
    """A call, a jump out of the function, or a jump through a register."""

    instruction: int
    target: Value | None
    way: Way
    arguments: tuple[Value | None, ...]
    result: Value
    stored: list[int]
    """The addresses that its block wrote to memory since the call before. Apple passes variable arguments there."""

    @property
    def is_direct(self) -> bool:
        return self.way in ("call", "jump")

    @property
    def callee(self) -> int | None:
        return None if self.target is None else self.target.address


class Store(NamedTuple):
    """An instruction that writes an address of the image to memory, as a constructor does its vtable's."""

    instruction: int
    destination: Value
    address: int


class Return(NamedTuple):
    result: Value | None


Event = Reference | Transfer | Store | Return


@dataclass
class Seen:
    """What a function does."""

    references: list[Reference] = field(default_factory=list)
    transfers: list[Transfer] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    returned: list[Value | None] = field(default_factory=list)
    """The value of x0 at each `ret`."""

    def add(self, event: Event) -> None:
        if isinstance(event, Transfer):
            self.transfers.append(event)
        elif isinstance(event, Reference):
            self.references.append(event)
        elif isinstance(event, Store):
            self.stores.append(event)
        else:
            self.returned.append(event.result)
