"""The error that each layer adds.

It is computed again in float64, by the source graph, from the very inputs that it had on the chip. So an error counts
only where it arises. The chip and the source advance together, and each holds only the tensors that are still needed.
"""

from collections import Counter

import numpy as np

from anefw.graph import Array, Node, evaluate_from
from anefw_emulate.program.numbers import Halves
from anefw_emulate.program.precision.errors import error_of
from anefw_emulate.program.precision.subjects import Subject, TracedLayer


def compare_layers(subject: Subject) -> tuple[dict[TracedLayer, float], dict[str, Halves]]:
    """Each layer's error, and the program's outputs."""
    by_source = {layer.origin.node: layer for layer in subject.layers}
    # A layer's result is stored, or is a view of what is.
    parts = {one: [one.node] if one.node in subject.tasks else subject.feeding(one.node) for one in by_source.values()}
    readers = Counter(part for nodes in parts.values() for part in nodes)
    given = {node: subject.cast_inputs[node.name].reshape(node.shape) for node in subject.lowered.inputs}
    outputs: dict[str, Halves] = {}
    run = subject.run(outputs)
    errors = {}

    def on_chip(layer: TracedLayer) -> Array:
        while not all(part in given for part in parts[layer]):
            node, halves = next(run)
            if readers[node]:
                given[node] = halves
        values = given[layer.node] if layer.node in given else evaluate_from(layer.node, given)
        readers.subtract(parts[layer])
        for part in (part for part in parts[layer] if not readers[part]):
            del given[part]
        return values if layer.origin.gain == 1 else values / np.float64(layer.origin.gain)

    def compared(node: Node, reference: Array) -> Array:
        if node not in by_source:
            return reference
        values = on_chip(by_source[node]).reshape(node.shape)
        errors[by_source[node]] = error_of(values, reference, may_be_masked=True)
        return values

    for _ in subject.source.values(subject.cast_inputs, compared):
        pass
    for _ in run:
        pass
    return errors, outputs
