"""Activations, and the tables of those that need one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anefw import UsageError, isa
from anefw.document import DocumentError, Problem, convert
from anefw_compile.facts import TABLES, read_facts
from anefw_compile.target import Fact, Target, check_sources

# The chip has no table for these. Each is another table's function of a scaled input.
_SCALED = {"exp": ("exp2", float(np.float16(math.log2(math.e))))}


class Activation(NamedTuple):
    """What the neural cores do to a sum: scale it, then apply `kind`."""

    kind: str = "none"
    scale: float = 1.0
    table: bytes = b""
    bias: float = 0.0
    """What is added first."""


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


def leaky_relu(target: Target, slope: float) -> Activation:
    table = isa.Table("centred", 0, left=(slope, 0.0), right=(1.0, 0.0))
    return Activation(
        "table", table=isa.pack_table(table.fitted(lambda x: x if x > 0 else slope * x), target.spec.datapath)
    )


def find_activation(target: Target, name: str | None) -> Activation:
    if name is None or name == "relu":
        return Activation(name or "none")
    file = convert(read_facts(target.specs, TABLES), _TablesFile)
    if name not in file.tables:
        raise UsageError(f"there is no table for {name}; there are {', '.join(file.tables)}")
    entry, (function, scale) = file.tables[name], _SCALED.get(name, (name, 1.0))
    check_sources([entry], file.sources)
    try:
        limits, beyond, left, right = ((a, b) for a, b in (entry.limits, entry.beyond, entry.left, entry.right))
        table = isa.Table(entry.kind, entry.spacing_log2, (), entry.symmetry, limits, beyond, left, right)
        data = isa.pack_table(table.fitted(lambda x: float(isa.FUNCTIONS[function](np.array(x)))), target.spec.datapath)
    except (ArithmeticError, KeyError, ValueError) as error:
        raise DocumentError([Problem(entry.place, f"this makes no table of {name}: {error}")]) from None
    return Activation("table", scale, data)
