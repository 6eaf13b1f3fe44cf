"""Compile a probe for a known generation with anefw's own compiler, where Apple's program for it is not at hand."""

import warnings
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from anefw import AnefwError, Environment, isa
from anefw.graph import probe_graph, zero_weights
from anefw.spec import Spec
from anefw_infer.probes import Probe

_MOST_VALUES = 1 << 20
"""In a tensor or in a layer's weights. A larger probe shows the same roles, and is slow to compile."""
_EXAMPLES: tuple[Mapping[str, Any], ...] = (
    {"op": "add", "c": 24, "h": 5, "w": 12},
    {"op": "mul_scalar", "c": 7, "h": 9, "w": 40},
    {"op": "sigmoid", "c": 64, "h": 1, "w": 1},
    {"op": "conv", "c": 6, "h": 14, "w": 19, "cout": 10, "kh": 3, "kw": 3, "pad": "same", "bias": True},
    {"op": "matmul", "m": 1, "k": 96, "n": 160},
    {"op": "softmax", "c": 49, "h": 1, "w": 6, "axis": 1},
)
"""Between them, they write each block's registers."""


class StandIns:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._compilers = environment.registered("anefw_model_compilers")

    def examples(self, spec: Spec) -> list[Probe]:
        """Some programs that show what a generation's registers hold."""
        return [probe for parameters in _EXAMPLES if (probe := self.compiled(parameters, spec))]

    def compiled(self, parameters: Mapping[str, Any], spec: Spec) -> Probe | None:
        """None if the parameters describe no small probe, or it cannot be compiled for that generation."""
        if not self._compilers:
            return None
        _, compiler = self._compilers[-1]
        try:
            if max(prod(node.shape) for node in probe_graph(parameters, zero_weights).nodes) > _MOST_VALUES:
                return None
            with warnings.catch_warnings(action="ignore"):
                graph = probe_graph(parameters, _drawn_weights)
                program: isa.Program = compiler.compile(graph, spec.generation, self._environment).program
        except AnefwError:
            return None
        return Probe("", b"", parameters, program.tensors, program.buffers, program.tasks)


def _drawn_weights(suffix: str, shape: tuple[int, ...], bias: bool, sparsity: float) -> tuple[Any, Any]:
    """Zeros would be folded away."""
    random = np.random.default_rng(0)
    weights = random.random(shape, np.float32)
    return np.where(weights < sparsity, 0, weights), random.random(shape[0]) if bias else None
