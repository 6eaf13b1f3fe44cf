"""The places that a pointer is followed back to."""

from typing import Literal, NamedTuple

from anefw.code import Location, PointerPath

POINTER_SIZE = 8
NO_FUNCTION = -1

Kind = Literal["absolute", "ioremap", "mapped", "unlocated", "memory", "unknown"]
"""What a pointer's source is. A `mapped` one is a mapping whose physical address is known, or that a system's own
function made. An `unlocated` one is another result of a function that is known to map."""


class Origin(NamedTuple):
    """A location as one function names it. An address or a global is the same for all, and has no function."""

    function: int
    location: Location

    @classmethod
    def of(cls, function: int, location: Location) -> "Origin":
        return cls(NO_FUNCTION if location.pointer.root == "address" else function, location)

    @classmethod
    def at(cls, address: int) -> "Origin":
        return cls(NO_FUNCTION, Location.at(address))

    @property
    def is_shared(self) -> bool:
        return self.function == NO_FUNCTION

    @property
    def path(self) -> PointerPath:
        return self.location.pointer

    @property
    def address(self) -> int | None:
        return self.location.address

    @property
    def root(self) -> "Origin":
        """The pointer itself, without the distance from it."""
        return Origin(self.function, Location(self.path))

    @property
    def content(self) -> "Origin":
        """The pointer that is kept here."""
        return Origin(self.function, Location(self.location.content))

    def moved(self, by: Location) -> "Origin":
        return Origin(self.function, self.location.moved(by.offset, by.strides)) if by.offset or by.strides else self


class Source(NamedTuple):
    """Where a trail ends. A page or a mapping is told from others of its kind."""

    kind: Kind
    origin: Origin | None = None
    mapper: int = NO_FUNCTION
    """The function that gave the mapping."""

    @property
    def is_device(self) -> bool:
        return self.origin is not None


MEMORY = Source("memory")
UNKNOWN = Source("unknown")
