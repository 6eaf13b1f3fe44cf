"""Keep quantised weights so, in a form that the chip has. Say which are expanded to fp16, and why.

`factorise` gives each layer's levels, and a scale for each output channel. The levels become whole codes, or else a
palette. The scales go into the task's one register if they are all equal, or else beside the weights. Where the chip
has no known place for them there, a second task applies them, with the bias and the activation.
"""

import math
import warnings
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from anefw.graph import Array, Factors, Graph, Node, constant, factorise, make_node, node_names, rewrite_counting
from anefw_compile.casts import LARGEST, SMALLEST_NORMAL, is_normal
from anefw_compile.packing import TASK_BYTES, Packing, growth, smallest_palette
from anefw_compile.passes.scaling import LARGEST_START, WIDEST_SHIFT, room
from anefw_compile.places import HALF
from anefw_compile.target import Target

_LAYERS = ("conv", "linear")
_WIDEST_BIAS_SHIFT = 15
_LARGEST_STORED = 2.0**15
"""For a scale or a bias beside the weights. It leaves room for rounding, and for an activation's own scale."""
_SMALLEST_SCALE = SMALLEST_NORMAL * 2.0**-WIDEST_SHIFT


class _NoFormError(Exception):
    """Why a layer's weights are expanded."""


def packed(target: Target, graph: Graph) -> Graph:
    expanded: dict[str, list[str]] = defaultdict(list)
    assumed: dict[str, None] = {}

    def rule(node: Node, _: Counter[Node]) -> Node:
        if not any(one.quantisation for one in node.inputs):
            return node
        try:
            result, packing = _packed_layer(target, node)
        except _NoFormError as reason:
            expanded[str(reason)].append(node.name)
            return node
        if (form := _form(node, packing)) not in target.quantised.shown:
            assumed[form] = None
        return result

    if any(node.quantisation for node in graph.nodes):
        graph = rewrite_counting(graph, rule)[0]
    for reason, names in expanded.items():
        warnings.warn(f"the quantised weights of {node_names(names)} are expanded to fp16: {reason}", RuntimeWarning, 2)
    if assumed:
        lack = f"no sample or run on {target.spec.generation} shows weights as {', '.join(assumed)}"
        warnings.warn(f"{lack}; their layout is assumed", RuntimeWarning, 2)
    return graph


def _form(layer: Node, packing: Packing) -> str:
    """As `shown` in the compiler's facts names it."""
    form = packing.dtype.replace("8", str(packing.bits))
    if packing.dtype == "fp16":
        form = f"{'an' if packing.bits == 8 else 'a'} {packing.bits}-bit palette"
        form += " for each core" if packing.table_rows else ""
        form += " with scales" if packing.scales is not None else ""
    if _is_grouped(layer):
        return f"{form} in groups"
    return f"{form} with a stride" if max(layer.attributes.get("stride", (1,))) > 1 else form


def _is_grouped(layer: Node) -> bool:
    return bool(layer.attributes.get("groups", 1) > 1)


def _packed_layer(target: Target, layer: Node) -> tuple[Node, Packing]:
    if layer.op not in _LAYERS or not layer.inputs[1].quantisation:
        raise _NoFormError("only convolutions and linear layers have a quantised form")
    packing, scales = _levels(target, layer)
    own_scale = layer.attributes["scale"]
    scales = scales * own_scale
    biases = layer.inputs[2].value.astype(float) * own_scale if layer.inputs[2:] else None
    if found := _with_one_scale(packing, scales, biases) or _with_channel_scales(target, packing, scales, biases):
        return _holding(layer, *found), found[0]
    if biases is not None and abs(biases).max() > LARGEST:
        raise _NoFormError("their biases are too large to be added afterwards")
    saved = packing.levels.size * (HALF - packing.bits / 8)
    if saved <= TASK_BYTES + HALF * len(scales):
        raise _NoFormError("their scales would need a task that takes more bytes than are saved")
    return _scaled_afterwards(layer, packing, scales, biases), packing


def _levels(target: Target, layer: Node) -> tuple[Packing, Array]:
    """The levels in the form that the cores hold, and what each channel's are multiplied by."""
    weights, facts = layer.inputs[1], target.quantised
    quantisation = weights.quantisation
    assert quantisation is not None
    grown = growth(weights.shape[2:], layer.attributes.get("stride", ()))

    def palette(values: Array) -> Packing | None:
        levels = values.astype(np.float16).reshape(weights.shape) + np.float16(0)  # So that no entry is -0.
        return smallest_palette(target, levels, quantisation.bits, grown, one_table=_is_grouped(layer))

    is_whole = quantisation.tables is None
    plain = palette(weights.value) if not is_whole and abs(weights.value).max() <= LARGEST else None
    is_narrow = plain and plain.bits <= max(quantisation.bits, min(facts.palette_bits))
    factors = None if is_narrow else factorise(weights.value, quantisation)
    codes = _whole_codes(target, factors, weights) if factors and is_whole else None
    if factors and codes and (codes.can_be_sparse or codes.bits * grown < 8 * HALF):
        return codes, factors.scales
    if factors:
        # The entries are fp16, so they get the size that the largest channel's weights have for the accumulator's sake.
        lift = 2.0 ** math.floor(math.log2(abs(factors.scales).max()))
        if (scaled := palette(factors.levels * lift)) and (not plain or scaled.bits < plain.bits):
            return scaled, factors.scales / lift
    if plain:
        return plain, np.ones(len(plain.levels))
    if not is_whole or codes:
        raise _NoFormError("with the tables and the padding that each core needs, they would be larger")
    if not factors:
        raise _NoFormError("an output channel has several scales, as in blocks, and the chip's form has one")
    raise _NoFormError(f"no smaller form is known on {target.spec.generation} for such codes and zero points")


def _whole_codes(target: Target, factors: Factors, weights: Node) -> Packing | None:
    facts, bits = target.quantised, factors.bits
    if bits is None or bits not in facts.whole_bits:
        return None
    zero_points = factors.zero_points(bits)
    if zero_points is not None and not facts.zero_points:
        return None
    levels = factors.levels.astype(np.float16).reshape(weights.shape)
    return Packing(bits, dtype="int8" if zero_points is None else "uint8", levels=levels, zero_points=zero_points)


def _largest_start(packing: Packing) -> float:
    """A sum starts at its bias, over its scale. Sums of whole codes are taken to have room for any that is stored."""
    return LARGEST_START if packing.dtype == "fp16" else _LARGEST_STORED


def _with_one_scale(packing: Packing, scales: Array, biases: Array | None) -> tuple[Packing, float] | None:
    """Also the scale of the task."""
    if (scales != scales[0]).any() or not is_normal(scales[0]):
        return None
    scale = float(np.float16(scales[0]))
    if biases is None:
        return packing, scale
    fits = abs(biases / scale).max() <= _largest_start(packing)
    return (replace(packing, biases=(biases / scale).astype(np.float16)), scale) if fits else None


def _with_channel_scales(
    target: Target, packing: Packing, scales: Array, biases: Array | None
) -> tuple[Packing, float] | None:
    if not target.quantised.channel_scales:
        return None
    is_whole = packing.dtype != "fp16"
    largest_start = _largest_start(packing) * (2**_WIDEST_BIAS_SHIFT if is_whole else 1)
    least = np.maximum(_SMALLEST_SCALE, 0 if biases is None else abs(biases) / largest_start)
    if (abs(scales) < least).any():
        if not is_whole:
            return None
        # A batch norm may all but switch a channel off. Its codes shrink, and lose less than in fp16.
        shares = np.minimum(abs(scales) / least, 1)
        packing = replace(packing, levels=np.rint(packing.levels.T * shares).T.astype(np.float16))
        scales = scales / shares
    shift = max(-room(SMALLEST_NORMAL, abs(scales).min()), 0)
    if not abs(scales).max() * 2**shift <= _LARGEST_STORED:
        return None
    packing = replace(packing, scales=np.ldexp(scales, shift).astype(np.float16))
    if biases is not None:
        starts = np.ldexp(biases, shift) / packing.scales
        bias_shift = int(np.clip(-room(abs(starts).max(), _LARGEST_STORED), 0, _WIDEST_BIAS_SHIFT))
        packing = replace(packing, biases=np.ldexp(starts, -bias_shift).astype(np.float16), bias_shift=bias_shift)
    return packing, 2.0**-shift


def _holding(layer: Node, packing: Packing, scale: float) -> Node:
    """The layer with just the numbers that the chip will compute with."""
    scales = np.float32(1) if packing.scales is None else packing.scales.astype(np.float32)
    arrays = [replace(constant((packing.levels.T * scales).T, "fp16"), quantisation=packing)]
    if packing.biases is not None:
        arrays.append(constant(np.ldexp(packing.biases * scales, packing.bias_shift), "fp16"))
    return layer.changed(layer.inputs[0], *arrays, scale=scale)


def _scaled_afterwards(layer: Node, packing: Packing, scales: Array, biases: Array | None) -> Node:
    """The first task takes a typical scale, so that what it stores is about as large as the layer's result."""
    typical = 2.0 ** int(np.clip(math.log2(np.median(abs(scales))), -WIDEST_SHIFT, WIDEST_SHIFT))
    sums = _holding(layer.changed(activation=None), packing, typical)
    factors, activation = scales / typical, layer.attributes["activation"]
    terms = [] if biases is None else [constant(biases)]
    if layer.op == "conv":
        weights = constant(factors.reshape(-1, 1, 1, 1))
        return make_node("conv", sums, weights, *terms, groups=len(scales), activation=activation)
    result = make_node("mul", sums, constant(factors))
    result = make_node("add", result, *terms) if terms else result
    return make_node(activation, result) if activation else result
