"""What one function shows of its pointers. These plain records pass from the workers to `combine`."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from anefw import Comparison, Function
from anefw.code import Location, PointerPath

Mark = Literal["notes", "erratum", "accessor", "regmap", "ioremap", "barrier", "absolute"]

DECLARED: tuple[Mark, ...] = ("notes", "erratum", "accessor")
"""The user says so, or the code does, with an instruction or a function that is for nothing but devices."""


class Member(NamedTuple):
    """Where a pointer is kept: at an offset in a structure whose type is not known, or in a global."""

    offset: int
    is_indexed: bool
    is_global: bool


def members(path: PointerPath) -> tuple[Member, ...]:
    """Those along a path. A stack slot is none."""
    found = tuple(
        Member(step.offset, step.is_indexed, is_global=path.root == "address" and not position)
        for position, step in enumerate(path.steps)
    )
    return found[1:] if path.starts_on_stack else found


class TableField(NamedTuple):
    """An offset of `scale * table->offset + addend`, where `table` is kept in the field `holder`."""

    holder: Member
    offset: int
    width: int
    scale: int
    addend: int


class Target(NamedTuple):
    """One register that an instruction may reach."""

    pointer: PointerPath
    """The key of its `Pointer`."""
    offset: int | None
    strides: tuple[int, ...] = ()
    table: TableField | None = None
    table_offsets: tuple[int, ...] = ()
    added: tuple[PointerPath, ...] = ()
    """Offsets in bytes that are known only at run time, and come on top of `offset`."""

    @property
    def base(self) -> tuple[PointerPath, ...]:
        return self.pointer, *self.added


class Poll(NamedTuple):
    mask: int | None
    comparison: Comparison
    value: int | None


class Change(NamedTuple):
    """What a read-modify-write does."""

    set: int
    cleared: int
    replaced: int


Arguments = tuple[tuple[int, Location], ...]
"""What a call is given, each with its number."""


class IndirectCall(NamedTuple):
    site: int
    targets: tuple[Location, ...]
    arguments: Arguments


class Result(NamedTuple):
    """The call behind a result that is used as a pointer."""

    callee: int
    """-1 if it is not known."""
    name: str
    """Of the import or the virtual method, if it has one."""
    arguments: Arguments


@dataclass
class Flows:
    arguments: set[tuple[int, int, Location]] = field(default_factory=set)
    """The callee, the number of the argument, and what it is given."""
    small_arguments: set[tuple[int, int]] = field(default_factory=set)
    """The callees, with the number of an argument that is given a small constant, and so is no address."""
    dereferenced: set[int] = field(default_factory=set)
    """The numbers of its own arguments that it accesses through."""
    stores: set[tuple[Location, Location]] = field(default_factory=set)
    """A place in memory, and what is put there."""
    indirect: list[IndirectCall] = field(default_factory=list)
    results: dict[PointerPath, Result] = field(default_factory=dict)
    returned: set[Location] = field(default_factory=set)


@dataclass
class Site:
    """A load or store that could reach a device, or a call that leads to one."""

    address: int
    instruction: int
    block: int
    is_write: bool
    width: int
    targets: tuple[Target, ...]
    value: int | None = None
    copied_from: int | None = None
    """The offset in memory from which a write takes its value, or at which a read's value is stored."""
    change: Change | None = None
    packed: tuple[int, ...] = ()
    feeds_change: bool = False
    """Whether it is the read of a read-modify-write."""
    tested: int | None = None
    polls: tuple[Poll, ...] = ()
    element: int | None = None
    callee: int | None = None
    counts: dict[int, int] = field(default_factory=dict)
    """By stride, how many elements its loops reach."""

    @property
    def is_call(self) -> bool:
        return self.address != self.instruction


@dataclass
class Pointer:
    """A base, as one function uses it."""

    path: PointerPath
    members: tuple[Member, ...]
    mark: Mark | None = None
    barriers: int = 0
    is_memory: bool = False
    """Whether it is used in a way that no device is."""
    is_volatile: bool = False
    """Whether it is used in a way that a compiler would have removed for plain memory."""
    passed_to: set[tuple[int, int]] = field(default_factory=set)
    """As the callee's address and the number of the argument."""
    stored_in: set[tuple[Member, ...]] = field(default_factory=set)
    """As the `members` of the pointer that a later load would give."""


@dataclass
class Survey:
    function: Function
    sites: list[Site]
    pointers: dict[PointerPath, Pointer]
    written_fields: set[tuple[Member, int]]
    """Each offset that is stored to, with the field that holds its base."""
    tables: set[tuple[Member, int]]
    """Each constant address that is stored, with the field that gets it."""
    flows: Flows
