"""Choose a scale for each tensor from real inputs, so that none overflows fp16 or is lost in the accumulator.

A tensor that peaks at 100,000 is stored as its values times 2^-9. Each reader then takes that exponent in its own
way: a convolution in its weights, a norm in its epsilon, and a sum by giving its other term the same one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from anefw import UsageError
from anefw.graph import LAYOUT, Array, Graph, Node, constant, is_known, make_node
from anefw_compile.casts import LARGEST
from anefw_compile.passes.scaling import WIDEST_SHIFT, room

_LOWEST_PEAK, _HIGHEST_PEAK = 2.0**-2, 2.0**8
"""A tensor whose largest value lies between these is left alone. That leaves room for values 128 times as large."""
_OUTLIER_RATIO, _OUTLIER_DISCOUNT = 2.0**11, 8
"""A value this many times the median is an outlier, and may pass the highest peak by up to this factor."""
_MEDIAN_SAMPLES = 4096
_SMALLEST_FLOAT32 = 2.0**-149
"""A smaller value, such as exp(-720), is 0 in the model too, and no scale could lift it."""

_KEEPING = {*LAYOUT, "add", "sub", "min", "max", "relu", "abs", "leaky_relu", "select"}
_KEEPING |= {"max_pool", "average_pool", "upsample", "reduce_max", "reduce_min", "reduce_mean"}
"""Scale all their inputs, and the result is scaled by the same."""
_POWERS = {"reduce_sum": (1,), "mul": (1, 1), "div": (1, -1), "square": (2,), "reciprocal": (-1,)}
_POWERS_OF_ROOTS = {"sqrt": 1, "rsqrt": -1}


@dataclass(frozen=True)
class _Scaled:
    """A node that holds a tensor's values times 2^exponent."""

    node: Node
    exponent: int = 0

    def at(self, exponent: int) -> Node:
        if exponent == self.exponent:
            return self.node
        factor = 2.0 ** (exponent - self.exponent)
        return constant(self.node.value * factor) if is_known(self.node) else make_node("mul", self.node, factor)


def calibrated(graph: Graph, samples: Mapping[str, Array]) -> Graph:
    chooser = _Chooser(*_peaks(graph, samples))
    outputs = set(graph.outputs.values())

    def rescale(old: Node, _: Node) -> Node:
        scaled = chooser.scaled(old, is_output=old in outputs) if old.inputs else _Scaled(old)
        if old.origin and scaled.node.inputs:
            origin = replace(old.origin, gain=old.origin.gain * 2.0**scaled.exponent)
            scaled = replace(scaled, node=replace(scaled.node, origin=origin))
        chooser.done[old] = scaled
        return replace(scaled.at(0), name=old.name) if scaled.exponent and old in outputs else scaled.node

    return _named_for_readers(graph.rewrite(rescale))


def check_samples(graph: Graph, samples: Mapping[str, Array]) -> None:
    """Axes of size 1 may be added or left out."""
    for node in graph.inputs:
        if node.name not in samples:
            raise UsageError(f"-i gives no {node.name}; the model takes {', '.join(one.name for one in graph.inputs)}")
        array = samples[node.name]
        if array.dtype.kind not in "fiub" or array.squeeze().shape != tuple(size for size in node.shape if size != 1):
            given = f"{array.dtype} in {list(array.shape)}"
            raise UsageError(f"{node.name} takes numbers in shape {list(node.shape)}, and -i gives {given}")
        if np.isnan(array).any():
            raise UsageError(f"{node.name} holds NaN in -i, which says nothing of its range")


def _peaks(graph: Graph, samples: Mapping[str, Array]) -> tuple[dict[Node, float], dict[Node, float]]:
    """The largest magnitude of each tensor, and of each layer's sums before their activation."""
    results: dict[Node, Node] = {}
    sums: dict[Node, Node] = {}

    def split(old: Node, node: Node) -> Node:
        activation = node.attributes.get("activation")
        sums[old] = node.changed(activation=None) if activation else node
        results[old] = make_node(activation, sums[old]) if activation else node
        return results[old]

    with np.errstate(all="ignore"):
        peaks = {node: _peak(value) for node, value in graph.rewrite(split).values(samples)}
    return {old: peaks[node] for old, node in results.items()}, {old: peaks[node] for old, node in sums.items()}


def _named_for_readers(graph: Graph) -> Graph:
    """A step that only rescales is part of the layer that reads it."""
    names: dict[Node, str] = {}
    for node in reversed(graph.nodes):
        names |= {source: node.name or names.get(node, "") for source in node.inputs}
    return graph.rewrite(
        lambda old, node: replace(node, name=names.get(old, "")) if node.inputs and not node.name else node
    )


class _Chooser:
    def __init__(self, peaks: Mapping[Node, float], peaks_of_sums: Mapping[Node, float]) -> None:
        self._peaks = peaks
        self._peaks_of_sums = peaks_of_sums
        self.done: dict[Node, _Scaled] = {}

    def scaled(self, node: Node, is_output: bool) -> _Scaled:
        sources = [self.done[source] for source in node.inputs]
        wanted = 0 if is_output else _fitting(self._peaks[node], 0)
        if node.op in _KEEPING:
            return self._keeping(node, sources)
        if node.op in ("conv", "linear") and node.attributes["scale"] == 1 and all(map(is_known, node.inputs[1:])):
            return self._layer(node, wanted if node.attributes["activation"] in (None, "relu") else 0)
        if node.op == "matmul":
            return self._product(node, wanted)
        if node.op in _POWERS:
            return self._power(node, sources, wanted)
        if node.op in _POWERS_OF_ROOTS:
            return self._root(node, sources[0])
        return _function(node, sources, min(wanted, 0) if self._peaks[node] * _OUTLIER_DISCOUNT > LARGEST else 0)

    def _keeping(self, node: Node, sources: list[_Scaled]) -> _Scaled:
        first = 1 if node.op == "select" else 0
        tensors = [source for source in node.inputs[first:] if not is_known(source)]
        peak = max(self._peaks[one] for one in (node, *tensors))
        exponent = self.done[tensors[0]].exponent if tensors else 0
        # A small result costs a lone input nothing, and a large one cannot come of it.
        if len(node.inputs) > 1:
            exponent = _fitting(peak, exponent)
        # A move gains no digits by a lift. And the edge of a sample may be silent, where that of the next input is not.
        if node.op in LAYOUT and tensors:
            exponent = min(exponent, max(self.done[one].exponent for one in tensors))
        inputs = [source.at(0) for source in sources[:first]] + [source.at(exponent) for source in sources[first:]]
        return _Scaled(node.changed(*inputs), exponent)

    def _in_range(self, node: Node) -> int:
        return _fitting(self._peaks[node], self.done[node].exponent)

    def _layer(self, node: Node, exponent: int) -> _Scaled:
        """The sums are made as large as is safe, and scaled to the result's exponent as they leave the accumulator."""
        x, weights, *biases = node.inputs
        given = self._in_range(x)
        peak = max([self._peaks_of_sums[node], *(self._peaks[bias] for bias in biases)])
        shift = min(room(peak, _HIGHEST_PEAK), room(self._peaks[weights], _HIGHEST_PEAK) + given)
        shift = min(max(shift, exponent - WIDEST_SHIFT), exponent + WIDEST_SHIFT)
        arrays = (_Scaled(weights).at(shift - given), *(_Scaled(bias).at(shift) for bias in biases))
        return _Scaled(node.changed(self.done[x].at(given), *arrays, scale=2.0 ** (exponent - shift)), exponent)

    def _product(self, node: Node, exponent: int) -> _Scaled:
        """The sums lie in the accumulator before they are scaled, so they must be in range too."""
        a, b = node.inputs
        first, second = self._in_range(a), self._in_range(b)
        scale = node.attributes["scale"]
        missing = _fitting(self._peaks[node] / abs(scale or 1), first + second) - first - second
        first, second = first + missing // 2, second + missing - missing // 2
        inputs = self.done[a].at(first), self.done[b].at(second)
        return _Scaled(node.changed(*inputs, scale=scale * 2.0 ** (exponent - first - second)), exponent)

    def _root(self, node: Node, x: _Scaled) -> _Scaled:
        """Its input may be rescaled out of range, as a sum of squares is never stored."""
        sign = _POWERS_OF_ROOTS[node.op]
        natural = x.exponent // 2 * sign
        is_held = self._peaks[node] * _OUTLIER_DISCOUNT * 2.0**natural <= LARGEST
        exponent = natural if is_held else _fitting(self._peaks[node], natural)
        return _Scaled(node.changed(x.at(2 * exponent * sign)), exponent)

    def _power(self, node: Node, sources: list[_Scaled], wanted: int) -> _Scaled:
        """It is scaled within its own task: by a constant operand, its input, or a factor that joins it."""
        natural = sum(power * source.exponent for power, source in zip(_POWERS[node.op], sources, strict=True))
        exponent = natural if _fitting(self._peaks[node], natural) == natural else wanted
        first, last = sources[0], sources[-1]
        if node.op == "reciprocal":
            return _Scaled(node.changed(first.at(-exponent)), exponent)
        if node.op == "mul" and is_known(last.node):
            return _Scaled(node.changed(first.node, last.at(exponent - first.exponent)), exponent)
        return _Scaled(_Scaled(node.changed(*(source.node for source in sources)), natural).at(exponent), exponent)


def _function(node: Node, sources: list[_Scaled], wanted: int) -> _Scaled:
    """Any other function needs its true inputs."""
    x = sources[0]
    others = [source.at(0) for source in sources[1:]]
    if node.op == "log" and x.exponent:
        return _Scaled(make_node("add", node.changed(x.node), -x.exponent * math.log(2), name=node.name))
    if node.op == "exp" and wanted:
        return _Scaled(node.changed(make_node("add", x.at(0), wanted * math.log(2))), wanted)
    if node.op in ("layer_norm", "rms_norm") and not node.attributes.get("is_relative"):
        return _Scaled(node.changed(x.node, *others, epsilon=node.attributes["epsilon"] * 4.0**x.exponent))
    return _Scaled(node.changed(x.at(0), *others))


def _peak(values: Array) -> float:
    """The largest magnitude. An outlier counts for less, since room above it would cost the other values digits."""
    magnitudes = abs(values[np.isfinite(values)].astype(float))
    magnitudes = magnitudes[magnitudes >= _SMALLEST_FLOAT32]
    if not magnitudes.size:
        return 0.0
    largest = float(magnitudes.max())
    typical = float(np.median(magnitudes[:: 1 + magnitudes.size // _MEDIAN_SAMPLES]))
    return min(largest, max(typical * _OUTLIER_RATIO, largest / _OUTLIER_DISCOUNT))


def _fitting(peak: float, exponent: int) -> int:
    """The nearest exponent that puts the peak in range."""
    if not peak:
        return exponent
    lowest, highest = math.ceil(math.log2(_LOWEST_PEAK / peak)), math.floor(math.log2(_HIGHEST_PEAK / peak))
    return min(max(exponent, lowest), highest)
