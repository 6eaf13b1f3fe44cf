"""Test a spec against the probes: under it, does each compute what its parameters say?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any, Literal

import numpy as np

from anefw import AnefwError, isa
from anefw.graph import ELEMENTWISE, OPERATIONS, Graph, Node, constant, decompile, is_known, probe_graph, zero_weights
from anefw.spec import Spec
from anefw_infer.probes import Probe

Verdict = Literal["right", "refused", "wrong", "unchecked"]

_MOST_VALUES = 1 << 21
"""In a tensor or in the weights of a probe that is checked."""
_TOLERANCE = 0.04
"""Of the largest result. A table of 33 knots is off by up to half of that."""
_CHOICES = ("axis", "axes", "slope")
"""A probe that leaves one of these out need not have meant its default."""
_WEIGHTED = ("conv", "linear")


class Checker:
    """Remembers its verdicts, since most rival specs lift most probes alike."""

    def __init__(self) -> None:
        self._verdicts: dict[object, Verdict] = {}

    def verdicts(self, spec: Spec, probes: Sequence[Probe]) -> list[Verdict]:
        programs = [program_of(spec, probe) for probe in probes]
        found = [self._verdict(probe, program) for probe, program in zip(probes, programs, strict=True)]
        # Even where the parameters do not say what a probe computes, two operations must not lift alike.
        meanings: dict[object, set[Any]] = {}
        keys = [(program.operations, program.buffers) for program in programs]
        for probe, key in zip(probes, keys, strict=True):
            meanings.setdefault(key, set()).add(probe.parameters.get("op"))
        return [
            "wrong" if verdict == "unchecked" and len(meanings[key]) > 1 and not _has_table(key[0]) else verdict
            for verdict, key in zip(found, keys, strict=True)
        ]

    def _verdict(self, probe: Probe, program: isa.Program) -> Verdict:
        operations = program.operations
        if any(operation.refusal for operation in operations):
            return "refused"
        key = probe.name, tuple(operations)
        if key not in self._verdicts:
            self._verdicts[key] = _judge(probe, program)
        return self._verdicts[key]


def program_of(spec: Spec, probe: Probe) -> isa.Program:
    return isa.Program(isa.Stream(spec, probe.tasks), probe.tensors, probe.buffers)


def _has_table(operations: Sequence[isa.Operation]) -> bool:
    return any(one.neural and one.neural.activation == "table" for one in operations)


def _judge(probe: Probe, program: isa.Program) -> Verdict:
    """The program's graph and the probe's reference get the same drawn inputs and weights."""
    try:
        reference = probe_graph(probe.parameters, zero_weights)
    except AnefwError:
        return "unchecked"
    if any(name in node.attributes and name not in probe.parameters for node in reference.nodes for name in _CHOICES):
        return "unchecked"
    # Slots follow the names, so a second input that is called `w` is listed before `x`.
    inputs = sorted((one for one in probe.tensors if one.direction == "in"), key=lambda one: one.name != "x")
    shapes = [tensor.shape for tensor in inputs]
    if list(map(prod, shapes)) != [prod(node.shape) for node in reference.inputs]:
        return "unchecked"
    if max(prod(node.shape) for node in reference.nodes) > _MOST_VALUES:
        return "unchecked"
    try:
        graph = _completed(decompile(program).graph, reference)
    except AnefwError:
        return "wrong"  # It lifts, but its tasks do not fit its tensors or each other.
    if any(node.op == "lookup" and not is_known(node.inputs[2]) for node in graph.nodes):
        return "unchecked"
    weights = _weights(graph)
    try:
        reference = probe_graph(probe.parameters, lambda suffix, shape, bias, sparsity: _next(weights, shape, bias))
    except ValueError:
        return "wrong"
    random = np.random.default_rng(0)
    arrays = [random.uniform(0.5, 2, shape) * random.choice((-1, 1), shape) for shape in shapes]
    names = [tensor.name for tensor in inputs]
    with np.errstate(all="ignore"):
        (expected,) = reference.evaluate(
            dict(zip((node.name for node in reference.inputs), arrays, strict=True))
        ).values()
        found = list(graph.evaluate(dict(zip(names, arrays, strict=True))).values())
    if len(found) != 1 or found[0].size != expected.size:
        return "wrong"
    errors = abs(found[0].reshape(expected.shape) - expected)[np.isfinite(expected)]
    return "right" if (errors <= _TOLERANCE * abs(expected[np.isfinite(expected)]).max(initial=0)).all() else "wrong"


def _completed(graph: Graph, reference: Graph) -> Graph:
    """Draw the weights. A table that did not come with the probe is taken to hold the probe's function."""
    random = np.random.default_rng(1)
    functions = [node for node in reference.nodes if len(node.inputs) == 1 and node.op in ELEMENTWISE]
    # Otherwise a layer stands for a pool or an upsampling, and its weights are what it computes.
    has_weights = any(node.op in _WEIGHTED for node in reference.nodes)

    def complete(_: Node, node: Node) -> Node:
        if node.op in _WEIGHTED and has_weights:
            drawn = (constant(random.normal(size=x.shape)) if x.op == "constant" else x for x in node.inputs[1:])
            return replace(node, inputs=(node.inputs[0], *drawn))
        if node.op == "lookup" and not is_known(node.inputs[2]) and functions:
            results = OPERATIONS[functions[-1].op].reference(node.inputs[1].value, **functions[-1].attributes)
            return replace(node, inputs=(*node.inputs[:2], constant(results)))
        return node

    with np.errstate(all="ignore"):
        return graph.rewrite(complete)


def _weights(graph: Graph) -> Iterator[Sequence[Node]]:
    return (node.inputs[1:] for node in graph.nodes if node.op in _WEIGHTED)


def _next(weights: Iterator[Sequence[Node]], shape: Sequence[int], bias: bool) -> tuple[Any, Any]:
    """Raise `ValueError` if the program's next layer has no such weights."""
    found = next(weights, ())
    if len(found) != 1 + bias or not all(map(is_known, found)):
        raise ValueError
    return found[0].value.reshape(shape), found[1].value if bias else None
