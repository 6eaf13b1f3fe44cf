"""The values that a command's run depends on: what the host sends, and what the firmware holds."""

from __future__ import annotations

from bisect import bisect_right, insort
from dataclasses import dataclass
from typing import Literal, NamedTuple

from anefw.code import PointerPath
from anefw_symbolic.solver.formulas import Formula, claripy
from anefw_symbolic.solver.snapshot import Snapshot

Kind = Literal["field", "argument", "pointee", "state", "device"]
INPUTS = ("field", "argument", "pointee")
"""The host chooses these. A `pointee` lies behind a pointer that it gives."""

_LARGEST_OBJECT = 1 << 20


class ValuePath(NamedTuple):
    """How the code reaches a value."""

    path: PointerPath
    root: Unknown | ValuePath | None = None
    """The pointer that the path starts from, if its own root is unknown. For a result, the pointer that was called."""
    indices: tuple[Unknown, ...] = ()
    """What chooses it from an array."""

    def field(self, offset: int) -> ValuePath:
        return ValuePath(self.path.field(offset), self.root)


@dataclass(eq=False)
class Unknown:
    kind: Kind
    symbol: Formula
    label: str | ValuePath
    """What a condition calls it, unless it is given a better name."""
    held: Formula | None = None
    """The value that it has in the snapshot."""
    places: tuple[int, ...] = ()
    """A field's offset, an argument's number, or the addresses where other memory may lie."""

    @property
    def name(self) -> str:
        return str(self.symbol.args[0])

    @property
    def width(self) -> int:
        return int(self.symbol.size()) // 8


class Unknowns:
    """Those of one command. Its paths share them, so that their conditions can be compared."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.by_name: dict[str, Unknown] = {}
        self.symbols: dict[str, Formula] = {}
        self._snapshot = snapshot
        self._origins: dict[int, ValuePath] = {}
        self._bases: list[int] = []
        self._fresh: dict[ValuePath, int] = {}

    def get(
        self,
        kind: Kind,
        key: str,
        width: int,
        label: str | ValuePath,
        held: Formula | None = None,
        places: tuple[int, ...] = (),
    ) -> Unknown:
        name = f"{kind}_{key}_{width}"
        if name not in self.by_name:
            self.symbols[name] = claripy.BVS(name, 8 * width, explicit_name=True)
            self.by_name[name] = Unknown(kind, self.symbols[name], label, held, places)
        return self.by_name[name]

    def field(self, offset: int, width: int) -> Unknown:
        return self.get("field", f"{offset:x}", width, f"field_{offset:x}", places=(offset,))

    def of(self, formula: Formula) -> list[Unknown]:
        """Without those that angr makes up for an operation that it does not model."""
        return [self.by_name[name] for name in sorted(formula.variables) if name in self.by_name]

    def fresh_pointer(self, origin: ValuePath) -> int:
        """An address that nothing else has, for a pointer whose value nobody gave."""
        if origin not in self._fresh:
            self._fresh[origin] = self._snapshot.solver_pointer(len(self._fresh))
            self.name_pointer(self._fresh[origin], origin)
        return self._fresh[origin]

    def name_pointer(self, address: int, origin: ValuePath) -> None:
        if address not in self._origins:
            self._origins[address] = origin
            insort(self._bases, address)

    def base_of(self, address: int) -> int | None:
        """The nearest pointer at or below it that the code has been seen to hold."""
        base = self._bases[after - 1] if (after := bisect_right(self._bases, address)) else None
        return base if base is not None and address - base < _LARGEST_OBJECT else None

    def pointer_origin(self, pointer: int) -> ValuePath:
        return self._origins.get(pointer, ValuePath(PointerPath.address(pointer)))

    def origin_of(self, address: int) -> ValuePath:
        """Of what lies at an address: from the nearest pointer, unless a symbol is nearer."""
        base = self.base_of(address)
        symbol = self._snapshot.variable_at(address)
        if base is None or (symbol and symbol.address > base):
            return ValuePath(PointerPath.address(address).field(0))
        return self._origins[base].field(address - base)
