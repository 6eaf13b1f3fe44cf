"""Find the layers that lose precision.

The program runs once. Each layer is then computed again in float64, from the very inputs that it had on the chip. The
difference is the error that this layer adds, whatever came before it.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from anefw import isa
from anefw.graph import Layer, decompile, evaluate_from
from anefw_emulate.program.arrays import emulate_watched, with_tensors
from anefw_emulate.program.machine import Step
from anefw_emulate.program.numbers import INFINITY, Halves, Reals, widen

ALARM = 0.02
"""A layer's error from which it gets a cause. fp16 itself gives 0.0003, and a table of 33 knots up to 0.01."""
_OUTPUT_ALARM = 0.05
"""From this error of an output, the worst layers get a cause, however little each adds. Later ones can magnify it."""
_ROUNDING = 0.002
"""An error up to this may be fp16's rounding alone, and has no other cause."""
_SMALLEST_NORMAL = float(np.finfo(np.float16).tiny)

_CURES = {
    "overflow": "scale its input down by a power of two, and the next layer's weights up",
    "overflow in a norm": "compile with --scale-norms, or scale its input down, which a norm does not notice",
    "dropped products": "scale its input or its weights up by a power of two, and the next layer's weights down",
    "underflow": "scale its weights up by a power of two, and the next layer's down",
    "table in a gelu": "compile with --split-gelu",
    "table": "bring its inputs to where the table has knots, or spell the function out with exp",
    "cancellation": "its result is a small difference of large values; subtract what they share earlier",
}


@dataclass(frozen=True)
class LayerError:
    name: str
    kind: str
    tasks: tuple[int, ...]
    error: float
    """The root mean square of what it adds, as a share of that of its true result."""
    cause: str | None
    cure: str | None


@dataclass(frozen=True)
class Precision:
    outputs: dict[str, float]
    """Each output's error, against the whole network in float64."""
    layers: list[LayerError]
    """The worst first."""


def measure(program: isa.Program, inputs: Mapping[str, ArrayLike]) -> Precision:
    program = with_tensors(program)
    results: dict[int, Halves] = {}

    def keep(step: Step) -> None:
        results[step.operation.task] = step.result.copy()

    outputs, hazards = emulate_watched(program, inputs, keep)
    network, seen = decompile(program), defaultdict(set)
    for hazard in hazards:
        seen[hazard.task].add(hazard.kind)
    on_chip = {node: widen(values) for node, values in network.layer_values(results).items()}
    with np.errstate(all="ignore"):
        on_chip |= {
            node: widen(np.reshape(inputs[node.name], node.shape).astype(np.float16)) for node in network.graph.inputs
        }
        exact, layers = network.graph.evaluate(inputs), []
        for layer in (layer for layer in network.layers if layer.node in on_chip):
            reference = evaluate_from(layer.node, on_chip)
            error, kinds = _error(on_chip[layer.node], reference), set().union(*(seen[task] for task in layer.tasks))
            cause = _cause(program, layer, reference, kinds)
            layers.append(LayerError(layer.name, layer.kind, layer.tasks, error, cause, _cure(layer, cause)))
        errors = {name: _error(widen(outputs[name]), exact[name]) for name in outputs}
    layers.sort(key=lambda layer: -layer.error)
    is_off = layers and max(errors.values(), default=0) >= _OUTPUT_ALARM
    alarm = max(layers[0].error / 2, _ROUNDING) if is_off and layers[0].error < ALARM else ALARM
    return Precision(errors, [one if one.error >= alarm else replace(one, cause=None, cure=None) for one in layers])


def _cure(layer: Layer, cause: str) -> str:
    kind = "norm" if layer.kind.endswith("_norm") else layer.activation or layer.kind
    return _CURES.get(f"{cause} in a {kind}", _CURES[cause])


def _error(values: Reals, reference: Reals) -> float:
    """Where the true result is no number, as for the root of a negative one, the chip cannot be wrong."""
    is_defined = np.isfinite(reference)
    difference = np.linalg.norm(np.where(is_defined, values - reference, 0))
    size = np.linalg.norm(np.where(is_defined, reference, 0))
    # A value that overflowed may have been near the limit, but what follows from infinity is lost all the same.
    has_overflowed = (abs(values[is_defined]) >= INFINITY).any() and np.abs(reference[is_defined]).max() > INFINITY
    return max(float(difference / size) if size else float(difference > 0), float(has_overflowed))


def _cause(program: isa.Program, layer: Layer, reference: Reals, hazards: set[str]) -> str:
    if "overflow" in hazards:
        return "overflow"
    if "small_products" in hazards:
        return "dropped products"
    if np.nan_to_num(abs(reference)).max() < _SMALLEST_NORMAL:
        return "underflow"
    engines = (program.operations[task].neural for task in layer.tasks)
    return "table" if any(neural and neural.activation == "table" for neural in engines) else "cancellation"
