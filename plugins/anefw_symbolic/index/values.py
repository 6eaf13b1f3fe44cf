"""What a walk knows of a register, and what it sees in a function."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from anefw import CodeImage, Function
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


@dataclass
class Walk:
    """What one function does with addresses."""

    image: CodeImage
    function: Function
    seen: Seen
    loads: dict[int, Load]
    """For each base that is a loaded pointer, where it came from."""

    def load_of(self, value: Value | None) -> Load | None:
        """Where a value was loaded from, if nothing was added to it since."""
        return None if value is None or value.offset else self.loads.get(value.base)

    def constant(self, value: Value | None) -> int | None:
        """The address that a value is, or that it was loaded as from memory that cannot change."""
        if value is None or value.base == IMAGE:
            return value and value.offset
        load = self.loads.get(value.base)
        if load is None or load.is_indexed or load.source.base != IMAGE:
            return None
        pointer = fixed_pointer(self.image, load.source.offset)
        return None if pointer is None else pointer + value.offset

    def forget_unused_loads(self) -> None:
        """Keep those that lead to a call or a result: a method's slot, its vtable, and the object."""
        wanted = [value for call in self.seen.transfers for value in (call.target, *call.arguments) if value]
        wanted += filter(None, self.seen.returned)
        kept: dict[int, Load] = {}
        for value in wanted:
            if value.base in self.loads and value.base not in kept:
                kept[value.base] = self.loads[value.base]
                wanted.append(kept[value.base].source)
        self.loads = kept


def fixed_pointer(image: CodeImage, slot: int) -> int | None:
    """What a slot holds, if that cannot change while the image runs."""
    section = image.section_at(slot)
    if section is None or section.writable:
        return None
    return image.read_integer(slot, POINTER_SIZE) or None
