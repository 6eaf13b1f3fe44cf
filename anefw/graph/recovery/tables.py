"""The operation that a lookup table stands for."""

from functools import lru_cache
from typing import Any

import numpy as np

from anefw import isa
from anefw.graph.nodes import Node, constant, missing
from anefw.graph.recovery.values import Values
from anefw.graph.table import OPERATIONS, Array

_HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
_INPUTS = np.unique(_HALVES[np.isfinite(_HALVES)]).astype(np.float32)
_BYTES = np.arange(256.0)


def looked_up(values: Values, x: Node, table: isa.Table | None) -> Node:
    """A table that is no known function, over all inputs, becomes the list of its results."""
    if table and (named := _named(table, x.op == "input" and x.dtype == "uint8")):
        name, parameters, error = named
        values.table_errors[name] = max(error, values.table_errors.get(name, 0))
        return x if name == "identity" else values.make(name, x, **parameters)
    results = constant(_results(table, _INPUTS).astype(np.float32)) if table else missing(_INPUTS.shape)
    return values.make(
        "lookup", x, values.once("inputs", constant(_INPUTS)), values.once(table, results) if table else results
    )


def _results(table: isa.Table, x: Array) -> Array:
    return isa.table_values(table, x.astype(float))


@lru_cache(maxsize=256)
def _named(table: isa.Table, of_bytes: bool) -> tuple[str, dict[str, Any], float] | None:
    """The function, its parameters, and the worst error of the table."""
    if of_bytes:
        for name in ("nonzero", "is_zero"):
            if (_results(table, _BYTES) == isa.FUNCTIONS[name](_BYTES)).all():
                return name, {}, 0.0
    if (match := isa.name_table(table)) is None:
        return None
    name = match.function.partition("(")[0]
    parameters: dict[str, dict[str, Any]] = {
        "leaky_relu": {"slope": table.left[0]},
        "clip": {"low": table.beyond[0], "high": table.beyond[1]},
    }
    if name not in parameters and match.function not in (*OPERATIONS, "identity"):
        return None
    function = isa.FUNCTIONS.get(name) or OPERATIONS[name].reference
    with np.errstate(all="ignore"):
        exact = function(_INPUTS.astype(float), **parameters.get(name, {}))
        errors = abs(_results(table, _INPUTS) - exact) / np.maximum(abs(exact), 1)
    # The match may hold only between the table's limits.
    worst = float(errors[abs(exact) <= _INPUTS[-1]].max())
    return (name, parameters.get(name, {}), worst) if worst <= match.worst_error + 1e-3 else None
