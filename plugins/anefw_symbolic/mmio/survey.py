"""What one function shows of its pointers. These plain records pass from the workers to `combine`."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from anefw import Comparison, Function

Mark = Literal["erratum", "barrier", "ioremap", "absolute", "regmap"]


class TableField(NamedTuple):
    """An offset of `scale * table->offset + addend`, where `table` is kept in the field `holder`."""

    holder: str
    offset: int
    width: int
    scale: int
    addend: int


class Target(NamedTuple):
    """One register that an instruction may reach."""

    pointer: str
    """The key of its `Pointer`."""
    base: str
    offset: int | None
    strides: tuple[int, ...] = ()
    table: TableField | None = None
    table_offsets: tuple[int, ...] = ()


class Poll(NamedTuple):
    mask: int | None
    comparison: Comparison
    value: int | None


class Change(NamedTuple):
    """What a read-modify-write does."""

    set: int
    cleared: int
    replaced: int


class Spot(NamedTuple):
    """A pointer's path, and a distance from it. With no path, the distance is an address."""

    path: str
    offset: int = 0
    strides: tuple[int, ...] = ()


class IndirectCall(NamedTuple):
    site: int
    targets: tuple[Spot, ...]
    arguments: tuple[tuple[int, Spot], ...]
    """Each with its number."""


class Flows(NamedTuple):
    arguments: set[tuple[int, int, Spot]]
    """The callee, the number of the argument, and what it is given."""
    stores: set[tuple[Spot, Spot]]
    """A place in memory, and what is put there."""
    indirect: list[IndirectCall]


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

    path: str
    fields: tuple[str, ...]
    """The steps of the path, after the argument or call that it starts from."""
    address: int | None = None
    mark: Mark | None = None
    barriers: int = 0
    is_memory: bool = False
    """Whether it is used in a way that no device is."""
    is_volatile: bool = False
    """Whether it is used in a way that a compiler would have removed for plain memory."""
    passed_to: set[tuple[int, int]] = field(default_factory=set)
    """As the callee's address and the number of the argument."""
    stored_in: set[tuple[str, ...]] = field(default_factory=set)
    """As the `fields` of the pointer that a later load would give."""


@dataclass
class Survey:
    function: Function
    sites: list[Site]
    pointers: dict[str, Pointer]
    written_fields: set[tuple[str, int]]
    """Each offset that is stored to, with the field that holds its base."""
    tables: set[tuple[str, int]]
    """Each constant address that is stored, with the field that gets it."""
    flows: Flows


@dataclass(eq=False)
class Use:
    """One function's use of one pointer, and the verdict on it so far."""

    function: int
    pointer: Pointer
    sites: list[Site] = field(default_factory=list)
    basis: str | None = None
    is_memory: bool = False

    @property
    def is_open(self) -> bool:
        return self.basis is None and not self.is_memory
