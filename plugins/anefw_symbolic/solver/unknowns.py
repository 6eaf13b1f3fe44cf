"""The values that a command's run depends on: what the host sends, and what the firmware holds."""

from bisect import bisect_right, insort
from dataclasses import dataclass
from typing import Literal

from anefw_symbolic.solver.formulas import Formula, claripy
from anefw_symbolic.solver.snapshot import Snapshot

Kind = Literal["field", "argument", "pointee", "state", "device"]
INPUTS = ("field", "argument", "pointee")
"""The host chooses these. A `pointee` lies behind a pointer that it gives."""

_SPACING = 1 << 32
_FIRST_OWN = 1 << 12
"""Fresh pointers are numbered, and the emulator uses the lower numbers."""
_LARGEST_OBJECT = 1 << 20


@dataclass(eq=False)
class Unknown:
    kind: Kind
    symbol: Formula
    text: str
    """What a condition calls it."""
    held: Formula | None = None
    """The value that it has in the snapshot."""
    places: tuple[int, ...] = ()
    """A field's offset, an argument's number, or the addresses where other memory may lie."""

    @property
    def name(self) -> str:
        return str(next(iter(self.symbol.variables)))

    @property
    def width(self) -> int:
        return int(self.symbol.size()) // 8


class Unknowns:
    """Those of one command. Its paths share them, so that their conditions can be compared."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.by_name: dict[str, Unknown] = {}
        self.symbols: dict[str, Formula] = {}
        self._snapshot = snapshot
        self._paths: dict[int, str] = {}
        self._bases: list[int] = []
        self._fresh: dict[str, int] = {}

    def get(
        self, kind: Kind, key: str, width: int, text: str, held: Formula | None = None, places: tuple[int, ...] = ()
    ) -> Unknown:
        name = f"{kind}_{key}_{width}"
        if name not in self.by_name:
            self.symbols[name] = claripy.BVS(name, 8 * width, explicit_name=True)
            self.by_name[name] = Unknown(kind, self.symbols[name], text, held, places)
        return self.by_name[name]

    def of(self, formula: Formula) -> list[Unknown]:
        return [self.by_name[name] for name in sorted(formula.variables)]

    def fresh_pointer(self, path: str) -> int:
        """An address that nothing else has, for a pointer whose value nobody gave."""
        if path not in self._fresh:
            first = self._snapshot.fresh.start + _SPACING // 2
            self._fresh[path] = first + (_FIRST_OWN + len(self._fresh)) * _SPACING
            self.name_pointer(self._fresh[path], path)
        return self._fresh[path]

    def name_pointer(self, address: int, path: str) -> None:
        if address not in self._paths:
            self._paths[address] = path
            insort(self._bases, address)

    def base_of(self, address: int) -> int | None:
        """The nearest pointer at or below it that the code has been seen to hold."""
        base = self._bases[after - 1] if (after := bisect_right(self._bases, address)) else None
        return base if base is not None and address - base < _LARGEST_OBJECT else None

    def path_of(self, address: int) -> str:
        """By its symbol, or as `--set` and `mmio_accesses` write a place: `arg0->0x10`, or `*0x4000`."""
        base = self.base_of(address)
        for symbol in self._snapshot.image.symbols:
            is_nearer = base is None or base < symbol.address
            if symbol.kind == "data" and is_nearer and 0 <= address - symbol.address < max(symbol.size, 1):
                offset = address - symbol.address
                return f"*({symbol.name}+{offset:#x})" if offset else symbol.name
        if base is not None:
            return f"{self._paths[base]}->{address - base:#x}"
        return f"*{address:#x}"
