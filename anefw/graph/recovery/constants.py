"""A task's weights, biases and table, as nodes or cells."""

from dataclasses import replace
from math import prod

import numpy as np

from anefw import isa
from anefw.errors import UnsupportedError
from anefw.graph.nodes import Node, Quantisation, constant, missing
from anefw.graph.recovery.indices import Listed
from anefw.graph.recovery.memory import CellMemory
from anefw.graph.recovery.values import Cells, Values
from anefw.graph.table import Array
from anefw.isa.constants import fetch_table, unpack_fetched

_ALWAYS_READ = 4096
"""So few weights are read even for the structure alone, since they may say what kind of layer it is."""


def _as_stored(weights: Array, layout: isa.WeightLayout) -> Node:
    """Whole codes and palettes give quantised constants. One table stands for those of all the cores."""
    quantisation = None
    if layout.dtype != "fp16":
        quantisation = Quantisation(4 if layout.palette_bits == 4 and abs(weights).max() < 16 else 8)
    elif layout.palette_bits:
        quantisation = Quantisation(layout.palette_bits, np.unique(weights.astype(np.float32))[None])
    return replace(constant(weights, "fp16"), quantisation=quantisation)


class TaskConstants:
    def __init__(self, program: isa.Program, values: Values, memory: CellMemory, with_weights: bool) -> None:
        self._program, self._values, self._memory, self._with_weights = program, values, memory, with_weights

    def weights(self, operation: isa.Operation) -> tuple[Node | Cells, Node | None]:
        """And the biases. The same bytes give the same nodes."""
        layout = isa.weight_layout(operation, self._program.spec.datapath)
        assert layout is not None and operation.neural is not None
        stored = operation.neural.weights
        assert stored is not None
        if not self._memory.is_constant(stored.slot):
            return self._memory.at(stored.slot, self._addresses(operation, layout)), None
        weights, biases = missing(layout.shape), missing((layout.groups * layout.outputs,))
        if self._is_held(stored.slot) and (self._with_weights or prod(layout.shape) <= _ALWAYS_READ):
            found = isa.fetch_constants(self._program, operation)
            weights = weights if found.weights is None else _as_stored(found.weights, layout)
            if found.biases is not None and (shift := operation.neural.bias_shift):
                biases = constant(np.ldexp(found.biases.astype(np.float32), shift))
            elif found.biases is not None:
                biases = constant(found.biases, "fp16")
        if layout.upsampled > 1:  # Each phase of a channel has its bias.
            biases = Node(
                "constant",
                layout.shape[:1],
                attributes={"value": biases.value.repeat(layout.upsampled)},
                dtype=biases.dtype,
            )
        once = self._values.once
        biases_key = (stored, layout, "biases", operation.neural.bias_shift)
        return once((stored, layout), weights), once(biases_key, biases) if layout.bias else None

    def scales(self, operation: isa.Operation) -> Node:
        """One for each output channel, as [channels, 1, 1]."""
        layout = isa.weight_layout(operation, self._program.spec.datapath)
        assert layout is not None and operation.neural is not None and operation.neural.weights is not None
        stored = operation.neural.weights
        shape = (layout.groups * layout.outputs, 1, 1)
        if not self._memory.is_constant(stored.slot):
            raise UnsupportedError("ne.channel_scale = 1 is not modelled with scales that a task wrote")
        is_read = self._with_weights and self._is_held(stored.slot)
        found = isa.fetch_constants(self._program, operation).scales if is_read else None
        scales = missing(shape) if found is None else constant(found.reshape(shape), "fp16")
        return self._values.once((stored, layout, "scales"), scales)

    def table(self, operation: isa.Operation) -> isa.Table | None:
        neural = operation.neural
        assert neural is not None
        source = neural.table or neural.weights
        if source is not None and not self._is_held(source.slot):
            return None
        return isa.unpack_table(fetch_table(self._program, operation) or b"", self._program.spec.datapath)

    def _is_held(self, slot: int) -> bool:
        held = self._program.slots.get(slot)
        return isinstance(held, isa.Buffer) and held.data is not None

    def _addresses(self, operation: isa.Operation, layout: isa.WeightLayout) -> Listed:
        """Of each weight. A block holds its channels side by side, for one tap after another."""
        assert operation.neural is not None and operation.neural.weights is not None
        stored = operation.neural.weights
        size = isa.ELEMENT_SIZES[layout.dtype]
        taps = np.arange(layout.taps)
        if not layout.is_plain or (operation.neural.activation == "table" and not operation.neural.table):
            raise UnsupportedError(
                "weights that a task wrote are not modelled with biases, packing, a table or a stride"
            )
        # The values are not known yet, but zeros show whether the sizes fit.
        unpack_fetched(operation, layout, [bytes(run.size) for run in operation.weight_runs])
        if stored.round_stride is not None:
            starts = np.array([run.offset for run in operation.weight_runs[:: stored.copies]])[:, None, None]
            blocks = starts + size * (np.arange(layout.lanes)[:, None] + taps * layout.lanes)
            return np.array(blocks.reshape(layout.groups, -1, layout.taps)[:, : layout.outputs]).reshape(layout.shape)
        addresses = np.zeros((layout.groups, layout.outputs, layout.taps), np.int64)
        for core, (at, _) in enumerate(stored.streams):
            for group in range(layout.groups):
                for block in layout.blocks(core):
                    lanes = block.stop - block.start
                    addresses[group, block] = at + size * (np.arange(lanes)[:, None] + taps * lanes)
                    at += size * lanes * layout.taps
                at = isa.align(at, self._program.spec.datapath.weight_alignment)
        return addresses.reshape(layout.shape)
