"""Pointers that are known by how the code reaches them.

    PointerPath.register(0).field(0x10)              arg0->0x10     the pointer at 0x10 in the first argument
    PointerPath.address(0x4000).field(0)             *0x4000        the pointer in a global
    Location(PointerPath.register(SP), -0x20)        sp-0x20        a variable on the stack

The text is for people. Analyses hand each other the values, in findings too.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from anefw.arm64 import SP
from anefw.code.convention import ARGUMENT_REGISTERS


class Step(NamedTuple):
    """One load on the way to a pointer."""

    offset: int
    is_indexed: bool = False
    """Whether something that is known only at run time is added to the offset."""

    def __str__(self) -> str:
        return f"{self.offset:#x}[]" if self.is_indexed else f"{self.offset:#x}"


class PointerPath(NamedTuple):
    """A root, and the loads that lead from it to a pointer. A register stands for its value on entry."""

    root: Literal["register", "address", "result", "unknown"]
    number: int = 0
    """The register's number, the address, or the address of the function that gave the result (or -1)."""
    name: str = ""
    """What that function is called, or a system register."""
    ordinal: int = 1
    """Tells apart the results of one function, or the unknowns."""
    steps: tuple[Step, ...] = ()

    @classmethod
    def register(cls, number: int) -> PointerPath:
        return cls("register", number)

    @classmethod
    def address(cls, address: int) -> PointerPath:
        return cls("address", address)

    @classmethod
    def result(cls, name: str, *, callee: int = -1, ordinal: int = 1) -> PointerPath:
        return cls("result", callee, name, ordinal)

    @classmethod
    def unknown(cls, ordinal: int) -> PointerPath:
        return cls("unknown", ordinal=ordinal)

    def field(self, offset: int, *, is_indexed: bool = False) -> PointerPath:
        """The pointer that is kept at an offset from this one. A global's address is its first step, from 0."""
        if self.constant is not None:
            return PointerPath("address", steps=(Step(self.constant + offset, is_indexed),))
        return PointerPath(self.root, self.number, self.name, self.ordinal, (*self.steps, Step(offset, is_indexed)))

    @property
    def holder(self) -> PointerPath:
        """The pointer through which the last step loads."""
        return PointerPath(self.root, self.number, self.name, self.ordinal, self.steps[:-1])

    @property
    def constant(self) -> int | None:
        """The address, if it is a plain number."""
        return self.number if self.root == "address" and not self.steps else None

    @property
    def argument(self) -> int | None:
        """The number of the argument, if it is one itself."""
        is_argument = self.root == "register" and self.number in ARGUMENT_REGISTERS and not self.steps
        return self.number if is_argument else None

    @property
    def starts_on_stack(self) -> bool:
        return self.root == "register" and self.number == SP

    def __str__(self) -> str:
        steps = [str(step) for step in self.steps]
        if self.root == "address":
            return "*" + "->".join(steps) if steps else hex(self.number)
        return "->".join([self._root_text(), *steps])

    def _root_text(self) -> str:
        if self.root == "unknown":
            return f"?{self.ordinal}"
        if self.root == "result":
            return f"{self.name}()" if self.ordinal == 1 else f"{self.name}()#{self.ordinal}"
        if self.name:
            return self.name
        if self.number == SP:
            return "sp"
        return f"arg{self.number}" if self.number in ARGUMENT_REGISTERS else f"x{self.number}"


class Location(NamedTuple):
    """A place in memory: `pointer + offset`, plus any multiple of each stride."""

    pointer: PointerPath
    offset: int = 0
    strides: tuple[int, ...] = ()

    @classmethod
    def at(cls, address: int, strides: tuple[int, ...] = ()) -> Location:
        return cls(_NULL, address, strides)

    @property
    def address(self) -> int | None:
        """With every index at 0, if it is a plain number."""
        base = self.pointer.constant
        return None if base is None else base + self.offset

    @property
    def content(self) -> PointerPath:
        """The pointer that is kept here."""
        return self.pointer.field(self.offset, is_indexed=bool(self.strides))

    def moved(self, offset: int, strides: tuple[int, ...] = ()) -> Location:
        merged = tuple(sorted({*self.strides, *strides})) if strides else self.strides
        return Location(self.pointer, self.offset + offset, merged)

    def __str__(self) -> str:
        index = "[]" if self.strides else ""
        if self.address is not None:
            return f"{self.address:#x}{index}"
        if self.offset or index:
            return f"{self.pointer}{self.offset:+#x}{index}"
        return str(self.pointer)


_NULL = PointerPath.address(0)
