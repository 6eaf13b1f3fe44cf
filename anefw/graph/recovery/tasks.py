"""Run one task on cells. The steps are those of the emulator, without its rounding."""

from functools import partial
from math import inf, prod

import numpy as np

from anefw import isa
from anefw.graph.nodes import Node, is_known
from anefw.graph.recovery import windows
from anefw.graph.recovery.constants import TaskConstants
from anefw.graph.recovery.frames import Formula, Frames
from anefw.graph.recovery.indices import broadcast
from anefw.graph.recovery.tables import looked_up
from anefw.graph.recovery.values import Cells

_BINARY = {"multiply": "mul", "max": "max", "min": "min"}
_LEAST_EPSILON = 2.0**-60
"""The chip norms a row of zeros to zeros even with no epsilon. This does so in float32, and changes nothing else."""
_COMPARISONS = {
    "less": "negative",
    "greater": "step",
    "not_equal": "nonzero",
    "equal": "is_zero",
    "less_equal": "not_positive",
    "greater_equal": "not_negative",
}
"""The graph's function for each comparison with zero."""
_TRUTH_VALUES = tuple(_COMPARISONS.values())


class TaskRunner:
    def __init__(self, frames: Frames, constants: TaskConstants) -> None:
        self._frames, self._constants, self._make = frames, constants, frames.values.make
        self.has_computed = False
        """Whether the last task did more than move data."""

    def run(self, operation: isa.Operation, sources: list[Cells]) -> Cells:
        assert operation.result is not None and operation.output is not None
        self.has_computed = False
        sources = [
            self._apply(partial(self._make, "relu"), cells) if relu else cells
            for cells, relu in zip(sources, operation.input_relu, strict=True)
        ]
        cells = self._neural(operation, sources[0]) if operation.neural else self._planar(operation, sources)
        dtype = operation.result.dtype
        if "int" in dtype and (self.has_computed or operation.sources[0].dtype != dtype):
            cells = self._apply(partial(self._whole_numbers, dtype), cells)
        return broadcast(cells, operation.output)

    def _apply(self, formula: Formula, *operands: Cells) -> Cells:
        self.has_computed = True
        return self._frames.elementwise(formula, *operands)

    def _whole_numbers(self, dtype: str, x: Node) -> Node:
        limits = np.iinfo(dtype)
        return (
            x if x.op in _TRUTH_VALUES else self._make("clip", self._make("round", x), low=limits.min, high=limits.max)
        )

    def _affine(self, x: Node, scale: float = 1.0, bias: float = 0.0) -> Node:
        x = x if scale == 1 else self._make("mul", x, scale)
        return self._make("add", x, bias) if bias else x

    def _neural(self, operation: isa.Operation, source: Cells) -> Cells:
        neural, output = operation.neural, operation.output
        assert neural is not None and output is not None
        if neural.inputs_per_output:
            source = source[:, :, : neural.inputs_per_output * output.channels]
        cells = self._convolve(operation, source) if operation.kind == "convolve" else self._pool(operation, source)
        if neural.accumulator_bias:
            cells = self._apply(partial(self._affine, bias=neural.accumulator_bias), cells)
        if neural.channel_scale:
            scales = self._frames.values.cells(self._constants.scales(operation))
            cells = self._apply(partial(self._make, "mul"), cells, scales.reshape((-1, 1, output.channels, 1, 1)))

        def finish(x: Node) -> Node:
            x = self._affine(x, neural.scale)
            if neural.activation == "table":
                return looked_up(self._frames.values, x, self._constants.table(operation))
            return x if neural.activation == "none" else self._make(neural.activation, x)

        return cells if (neural.scale, neural.activation) == (1, "none") else self._apply(finish, cells)

    def _convolve(self, operation: isa.Operation, source: Cells) -> Cells:
        neural = operation.neural
        (weights, biases) = self._constants.weights(operation)
        assert neural is not None
        self.has_computed = True
        is_pairwise = neural.inputs_per_output == 2 and neural.window == isa.Window() and neural.upsample == (1, 1)
        known = weights.value if is_pairwise and isinstance(weights, Node) and is_known(weights) else None
        # The cores compare two tensors by interleaving them, and weighing each pair with 1 and -1.
        if known is not None and not biases and (known[..., 0, 0] == (1, -1)).all():
            return self._apply(partial(self._make, "sub"), source[:, :, ::2], source[:, :, 1::2])
        return windows.convolve(self._frames, operation, source, weights, biases)

    def _pool(self, operation: isa.Operation, source: Cells) -> Cells:
        """Over the window first, and then over the channels."""
        neural, output = operation.neural, operation.output
        assert neural is not None and output is not None
        if neural.window[:2] == (1, 1):
            cells = windows.subsampled(operation, source)
        else:
            op, count = ("max_pool", 1) if operation.function == "max" else ("average_pool", prod(neural.window[:2]))
            cells = self._apply(partial(self._affine, scale=count), windows.pool(self._frames, operation, source, op))
        sets = output.channels if neural.inputs_per_output else 1
        by_set = cells.reshape((*output[:2], sets, -1, *output[3:])).transpose((0, 1, 2, 4, 5, 3))
        if operation.function == "multiply":
            cells = self._apply(partial(self._make, "mul"), by_set[..., 0], by_set[..., 1])
        elif by_set.shape[5] > 1:
            self.has_computed, rows = True, by_set.reshape((-1, by_set.shape[5]))
            cells = self._frames.reduce(f"reduce_{operation.function}", lambda x: x, rows).reshape(by_set.shape[:5])
        if neural.bias and (biases := self._constants.weights(operation)[1]):
            by_channel = self._frames.values.cells(biases).reshape((-1, 1, output.channels, 1, 1))
            cells = self._apply(partial(self._make, "add"), cells, by_channel)
        return cells

    def _planar(self, operation: isa.Operation, sources: list[Cells]) -> Cells:
        planar, shape = operation.planar, operation.input
        assert planar is not None and shape is not None and operation.output is not None
        if operation.function == "affine":
            sources = [sources[0], sources[1][..., :1, :], sources[1][..., 1:, :]]
        sources = [broadcast(cells, shape) for cells in sources]
        combine = partial(self._combine, operation)
        is_copy = _keeps_values(planar) and (planar.window or operation.function == "copy")
        if planar.reduction:
            rows = [cells.swapaxes(1, 2).reshape((shape.groups * shape.channels, -1)) for cells in sources]
            cells = self._frames.reduce(f"reduce_{planar.reduction}", combine, *rows).reshape(operation.output)
        else:
            cells = sources[0] if is_copy else self._apply(combine, *sources)
        if planar.window:
            cells = self._planar_pool(operation, cells)
        self.has_computed |= bool(planar.reduction or planar.window)

        def finish(x: Node) -> Node:
            if planar.activation == "none":
                return self._affine(x, planar.final_scale)
            epsilon = planar.epsilon or (_LEAST_EPSILON if planar.activation == "rsqrt" else 0.0)
            return self._make(planar.activation, self._affine(x, planar.final_scale, epsilon))

        return cells if (planar.final_scale, planar.activation) == (1, "none") else self._apply(finish, cells)

    def _planar_pool(self, operation: isa.Operation, cells: Cells) -> Cells:
        if operation.function == "min":
            negate = partial(self._affine, scale=-1)
            return self._apply(negate, windows.pool(self._frames, operation, self._apply(negate, cells), "max_pool"))
        if operation.function == "max":
            return windows.pool(self._frames, operation, cells, "max_pool")
        return windows.pool(
            self._frames, operation, cells, "average_pool", counts_padding=operation.function == "average"
        )

    def _combine(self, operation: isa.Operation, a: Node, b: Node | None = None, factor: Node | None = None) -> Node:
        planar, make = operation.planar, self._make
        assert planar is not None
        first, second = (-1 if negated else 1 for negated in (planar.negate_first, planar.negate_second))
        if b is None:
            x = self._affine(a, first * planar.pre_scale)
        elif operation.function in _BINARY:
            x = make(_BINARY[operation.function], self._affine(a, first), self._affine(b, second * planar.pre_scale))
        elif first == second:
            x = self._affine(make("add", a, self._affine(b, planar.pre_scale)), first)
        elif planar.negate_second:
            x = make("sub", a, self._affine(b, planar.pre_scale))
        else:
            x = make("sub", self._affine(b, planar.pre_scale), a)
        if factor is not None:
            x = make("mul", x, factor)
        x = self._affine(make("square", x) if "square" in str(operation.function) else x, planar.scale, planar.bias)
        if planar.condition != "none":
            x = make(_COMPARISONS.get(planar.condition, planar.condition), x)
        if planar.clamp is None:
            return x
        return (
            make("relu", x) if planar.clamp == (0, inf) else make("clip", x, low=planar.clamp[0], high=planar.clamp[1])
        )


def _keeps_values(planar: isa.Planar) -> bool:
    """Whether a lone source is unchanged when it reaches the pooling or the reduction."""
    is_scaled = planar.negate_first or planar.pre_scale != 1 or planar.scale != 1
    return not is_scaled and planar.bias == 0 and planar.condition == "none" and planar.clamp is None
