"""Activations, and the tables of those that need one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from anefw import UsageError, isa
from anefw.document import DocumentError, Problem, read_document
from anefw.spec import Specs
from anefw_compile.target import FOLDER, TABLES, Fact, check_sources

_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "tanh": math.tanh,
    "silu": lambda x: x / (1 + math.exp(-x)),
    "gelu": lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2,
    "exp": math.exp2,
    "log2": math.log2,
    "sqrt": math.sqrt,
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "reciprocal": lambda x: 1 / x,
}
_INPUT_SCALES = {"exp": math.log2(math.e)}
ACTIVATIONS = ("relu", *_FUNCTIONS)


class Activation(NamedTuple):
    """What the neural cores do to a sum: scale it, then apply `kind`."""

    kind: str = "none"
    scale: float = 1.0
    table: bytes = b""


@dataclass(kw_only=True)
class _TableEntry(Fact):
    kind: str
    spacing_log2: int
    symmetry: str = "plain"
    limits: tuple[float, ...]
    beyond: tuple[float, ...]
    left: tuple[float, ...] = (0.0, 0.0)
    right: tuple[float, ...] = (0.0, 0.0)


@dataclass(kw_only=True)
class _TablesFile:
    sources: dict[str, str]
    tables: dict[str, _TableEntry]


def find_activation(specs: Specs, name: str | None) -> Activation:
    if name is None or name == "relu":
        return Activation(name or "none")
    path = specs.subfolder(FOLDER)[TABLES]
    file = read_document(path, _TablesFile)
    if name not in _FUNCTIONS or name not in file.tables:
        known = ["relu", *(name for name in _FUNCTIONS if name in file.tables)]
        raise UsageError(f"there is no activation {name!r}; there are {', '.join(known)}")
    entry = file.tables[name]
    check_sources([entry], file.sources)
    try:
        limits, beyond, left, right = ((a, b) for a, b in (entry.limits, entry.beyond, entry.left, entry.right))
        table = isa.Table(entry.kind, entry.spacing_log2, (), entry.symmetry, limits, beyond, left, right)
        data = isa.pack_table(table.fitted(_FUNCTIONS[name]))
    except (ArithmeticError, KeyError, ValueError) as error:
        raise DocumentError([Problem(entry.place, f"this makes no table of {name}: {error}")]) from None
    return Activation("table", _INPUT_SCALES.get(name, 1.0), data)
