"""Find where the harm to an output arises.

Between the exact output and the chip's lies a chain of steps: the inputs are cast, the passes run, and then each stored
node is made. With the first n taken and the rest exact, the output has some error. Bisection finds the step that
brings it to half of the chip's.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from anefw import Stage
from anefw.graph import Array, Graph, Node, Origin, ancestors, constant, evaluate_from
from anefw_emulate.program.precision.arithmetic import StoredStep
from anefw_emulate.program.precision.errors import (
    LARGEST,
    ROUNDING,
    SMALLEST_NORMAL,
    SUBNORMAL_STEP,
    error_of,
    with_huge,
)
from anefw_emulate.program.precision.subjects import Subject

_SHARES = (0.5, 0.9)
"""Of the chip's error. The second is tried if the step that reaches the first is only the last straw."""
_NOTABLE_SHARE = 0.1
"""A step that does less of the harm than this is one of many."""
_MAGNIFYING = 8
"""A node magnifies if an error, as a share of the values, grows by this factor there."""
_FLOAT32_NOISE = 1e-6
"""An exact pass may round the constants that it works out to float32."""
_SUMS = ("add", "add_relu", "sub", "conv", "linear", "matmul", "planar_reduce", "reduce_sum", "reduce_mean")


@dataclass(frozen=True, kw_only=True)
class Culprit:
    layer: str
    """Or an input."""
    cause: str
    detail: str
    share: float = 1.0
    """Of the output's error."""


def resumed(graph: Graph, known: Mapping[Node, Array]) -> Graph:
    """What is left to compute, once these nodes have their values."""
    return graph.rewrite(lambda old, node: constant(with_huge(known[old])) if old in known else node)


def first_reaching(count: int, is_reached: Callable[[int], bool]) -> int:
    """A number of steps from 1 to `count` that reaches it, while one fewer does not. Both ends are taken on trust."""
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_reached(middle) else (middle, high)
    return high


class Search:
    def __init__(self, subject: Subject, exact: Mapping[str, Array], on_chip: Mapping[str, Array]) -> None:
        self._subject, self._exact, self._on_chip = subject, exact, on_chip
        self._inputs = {name: with_huge(values) for name, values in subject.cast_inputs.items()}
        self._errors_after = cache(self._run_and_finish)

    def culprit(self, output: str) -> Culprit:
        total = min(error_of(self._on_chip[output], self._exact[output]), 1)
        first = self._at(output, total, _SHARES[0])
        if first.share >= _SHARES[0] / 2 or first.cause == "unexplained":
            return first
        worst = max(first, self._at(output, total, _SHARES[1]), key=lambda culprit: culprit.share)
        if worst.cause == "unexplained" or (worst.share >= _NOTABLE_SHARE and worst.cause != "ill conditioning"):
            return worst
        return replace(worst, cause="many small errors", detail="no one step does much of the harm, and they add up")

    def _at(self, output: str, total: float, share: float) -> Culprit:
        bar, order = total * share, self._subject.order
        count = first_reaching(len(order), lambda count: self._errors_after(count)[output] >= bar)
        if count <= 1 and self._errors_after(0)[output] >= bar:
            return self._before_the_run(output, bar)
        if self._errors_after(count)[output] < bar:
            return Culprit(layer=output, cause="unexplained", detail="it is not what the last layers stored")
        culprit = self._in_the_run(output, count)
        return replace(culprit, share=culprit.share / total)

    def _outputs(self, graph: Graph, inputs: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """The chip has no NaN. Where exact arithmetic gives one, the chip's answer stands."""
        outputs = graph.evaluate(inputs or self._inputs)
        return {name: np.where(np.isnan(values), self._on_chip[name], values) for name, values in outputs.items()}

    def _error(self, graph: Graph, output: str, inputs: Mapping[str, Array] | None = None) -> float:
        return error_of(self._outputs(graph, inputs)[output], self._exact[output])

    def _run_and_finish(self, count: int) -> dict[str, float]:
        graph, done = self._subject.lowered, self._subject.order[:count]
        known = _still_read(graph, done, islice(self._subject.run(), count))
        outputs = self._outputs(resumed(graph, known))
        return {name: error_of(values, self._exact[name]) for name, values in outputs.items()}

    def _before_the_run(self, output: str, bar: float) -> Culprit:
        subject = self._subject
        if self._error(subject.source, output) >= bar:
            name = max(
                subject.inputs,
                key=lambda name: self._error(subject.source, output, {**subject.inputs, name: self._inputs[name]}),
            )
            return _changed_input(name, subject.inputs[name], subject.cast_inputs[name])
        stage = next(stage for stage in subject.stages() if self._error(stage.graph, output) >= bar)
        return self._in_a_pass(stage, output, bar)

    def _in_a_pass(self, stage: Stage, output: str, bar: float) -> Culprit:
        """The same bisection, with the pass's graph in place of the chip."""
        source = self._subject.source
        ends = [(node, node.origin) for node in stage.graph.nodes if node.origin]

        def known(count: int) -> dict[Node, Array]:
            values = ((node.origin, value) for node, value in stage.graph.values(self._inputs) if node.origin)
            unscaled = ((origin.node, _unscaled(origin, value)) for origin, value in islice(values, count))
            return _still_read(source, [origin.node for _, origin in ends[:count]], unscaled)

        if not ends:
            return Culprit(layer=output, cause="unexplained", detail=f"the pass `{stage.name}` changes it")
        count = first_reaching(len(ends), lambda count: self._error(resumed(source, known(count)), output) >= bar)
        node, origin = ends[count - 1]
        given = known(count - 1) | {one: self._inputs[one.name] for one in source.inputs}
        got = _unscaled(origin, next(value for one, value in stage.graph.values(self._inputs) if one is node))
        cause, detail = _pass_fault(stage, origin.node, given, got)
        return Culprit(layer=node.name or origin.node.name, cause=cause, detail=detail)

    def _in_the_run(self, output: str, count: int) -> Culprit:
        """Its share is still the harm itself."""
        subject = self._subject
        node, graph = subject.order[count - 1], subject.lowered
        overflowed: dict[Node, Node] = {}

        def watched() -> Iterable[tuple[Node, Array]]:
            for one, values in islice(subject.run(), count):
                if np.isinf(values).any():
                    overflowed[one] = next((overflowed[x] for x in subject.feeding(one) if x in overflowed), one)
                yield one, values

        known = _still_read(graph, subject.order[: count - 1], watched(), [node])
        on_chip = known.pop(node)
        given = {one: known[one] for one in subject.feeding(node) if one in known}
        given |= {one: subject.cast_inputs[one.name].reshape(one.shape) for one in graph.inputs}
        step = StoredStep(node, given, [subject.program.operations[task] for task in subject.tasks[node]])
        before = self._outputs(resumed(graph, {**known, node: step.exact}))[output]

        def harm(where: Array) -> float:
            change = (
                self._outputs(resumed(graph, {**known, node: np.where(where, on_chip, step.exact)}))[output] - before
            )
            return error_of(self._exact[output] + np.where(np.isnan(change), 0, change), self._exact[output])

        found = [(harm(where), cause, where) for cause, where in step.causes(on_chip)]
        share, cause, where = max(found, key=lambda one: one[0], default=(0.0, "rounding", np.array(False)))
        if cause == "received infinity":
            first = next((overflowed[one] for one in subject.feeding(node) if one in overflowed), node)
            return Culprit(layer=self._name(first), cause="overflow", detail="a result is infinite", share=share)
        if cause != "rounding":
            vanished = where & (on_chip == 0) & (cause == "underflow")
            detail = _example(step.exact, on_chip, vanished if vanished.any() else where, node.origin)
            return Culprit(layer=self._name(node), cause=cause, detail=detail, share=share)
        magnifier, growth = self._magnifier(node, known, step.exact, on_chip)
        is_sum = magnifier.op in _SUMS and growth >= _MAGNIFYING
        whose = "its own" if self._name(magnifier) == self._name(node) else f"{self._name(node)}'s"
        return Culprit(
            layer=self._name(magnifier),
            cause="cancellation" if is_sum else "ill conditioning",
            detail=f"it magnifies {whose} rounding {growth:.3g} times",
            # Such a node magnifies every error before it, and not this one alone.
            share=max(share, 1) if growth >= _MAGNIFYING else share,
        )

    def _magnifier(self, node: Node, known: Mapping[Node, Array], exact: Array, rounded: Array) -> tuple[Node, float]:
        """The node at which this one's error grows most, and by what factor."""
        graph = self._subject.lowered
        needed = set(_rest(graph, {*known, node}))
        rest = [one for one in graph.nodes if one in needed and one.inputs]

        def values(own: Array) -> Iterable[Array]:
            left = resumed(graph, {**known, node: own})
            return (value for one, value in left.values(self._inputs) if one.inputs)

        errors = {node: error_of(rounded, exact)}
        growths = {node: 1.0}
        for one, clean, changed in zip(rest, values(exact), values(rounded), strict=True):
            if received := max(errors.get(source, 0) for source in one.inputs):
                errors[one] = error_of(changed, clean)
                growths[one] = errors[one] / received
        return max(growths.items(), key=lambda item: item[1])

    def _name(self, node: Node) -> str:
        layer = self._subject.owners.get(node)
        return layer.name if layer else node.name or node.op


def _rest(graph: Graph, done: set[Node]) -> list[Node]:
    return ancestors([node for node in graph.outputs.values() if node not in done], done)


def _still_read(
    graph: Graph, done: Sequence[Node], values: Iterable[tuple[Node, Array]], also: Sequence[Node] = ()
) -> dict[Node, Array]:
    """Of the values, only those that the rest of the graph needs."""
    rest = _rest(graph, set(done))
    needed = {*also, *graph.outputs.values(), *(source for node in rest for source in node.inputs)}
    return {node: value for node, value in values if node in needed}


def _unscaled(origin: Origin, values: Array) -> Array:
    return np.reshape(values / origin.gain, origin.node.shape)


def _changed_input(name: str, given: Array, held: Array) -> Culprit:
    is_whole = np.array_equal(given, np.rint(given.astype(float))) and np.isfinite(held).all()
    shares = np.nan_to_num(abs(held.astype(float) - given) / abs(given.astype(float)), posinf=1)
    worst = np.unravel_index(shares.argmax(), shares.shape)
    detail = f"{given[worst]:.7g} becomes {float(held[worst]):.7g} in fp16"
    return Culprit(layer=name, cause="whole numbers" if is_whole else "inputs", detail=detail)


def _pass_fault(stage: Stage, node: Node, given: Mapping[Node, Array], got: Array) -> tuple[str, str]:
    """A pass that may change a layer must still keep to what it may change."""
    members = ancestors([node], given)
    true = evaluate_from(node, given)
    detail = _example(true, got, np.array(True), None)
    if error_of(got, true) < _FLOAT32_NOISE and not stage.changes:
        return "ill conditioning", "what follows it magnifies even float32's rounding"
    tensors = [given[one] for member in members for one in member.inputs if one in given]
    if stage.changes == "underflow":
        is_allowed = any((abs(values) < SMALLEST_NORMAL).any() for values in tensors)
    elif stage.changes == "constants":
        is_allowed = _is_within_rounding(node, given, true, got)
    else:
        is_allowed = stage.changes in ("mask", "quantisation")
    if stage.changes and is_allowed:
        return stage.changes, detail
    return "unexplained", f"in the pass `{stage.name}`, {detail}"


def _is_within_rounding(node: Node, given: Mapping[Node, Array], true: Array, got: Array) -> bool:
    """Whether casting the layer's constants could move its result as far as this."""
    generator = np.random.default_rng(0)
    reach = ROUNDING
    for one in (one for one in ancestors([node], given) if one.op == "constant"):
        value = one.value.astype(float)
        step = (ROUNDING * abs(value) + SUBNORMAL_STEP) * generator.choice((-1, 1), one.shape)
        for moved in (value + step, value - step, value.clip(-LARGEST, LARGEST)):
            reach += error_of(evaluate_from(node, {**given, one: moved}), true)
    return error_of(got, true) <= reach


def _example(true: Array, got: Array, where: Array, origin: Origin | None) -> str:
    distance = np.nan_to_num(abs(got - true), nan=LARGEST, posinf=LARGEST)
    # A guard that vanishes moves all values alike, and shows only in the smallest.
    distance = np.where(where, distance / (abs(true) + max(distance.max(), SUBNORMAL_STEP)), -1)
    worst = np.unravel_index(distance.argmax(), distance.shape)
    gain = origin.gain if origin else 1
    return f"{true[worst] / gain:.6g} becomes {float(got[worst]) / gain:.6g}"
