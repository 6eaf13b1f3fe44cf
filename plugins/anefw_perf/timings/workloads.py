"""The work in a benchmark, from its operation and shape. Elements are fp16."""

import re
from math import prod
from typing import NamedTuple

_ELEMENT_BYTES = 2


class Workload(NamedTuple):
    flops: float
    """Two for each multiply-add."""
    bytes: float
    """Input, output and every layer's weights."""
    working_set: float
    """One layer's input, output and weights."""
    weight_bytes: float = 0
    """The part of `bytes` that is weights, where that is known."""


def layers(inputs: float, outputs: float, positions: float, taps: float = 1, depth: float = 1) -> Workload:
    """A chain of convolutions or matmuls. What passes between its layers is taken to stay on the chip."""
    weights, tensors = _ELEMENT_BYTES * inputs * outputs * taps, _ELEMENT_BYTES * positions * (inputs + outputs)
    flops = 2 * inputs * outputs * taps * positions * depth
    return Workload(flops, tensors + depth * weights, tensors + weights, depth * weights)


def described(op: str, shape: str) -> Workload | None:
    """Read `matmul`, `MxKxN`; or `conv3x3`, `batch=4 layers=2 Cin=Cout=64 16x16`; or `elementwise`, `64x4096`."""
    op = op.lower()
    shape = re.sub(r"(?<=\d) ?[x\u00d7*] ?(?=\d)", "x", shape.lower())
    named = {
        name: int(number)
        for names, number in re.findall(r"\b((?:[a-z]{1,12}=){1,4})(\d{1,9})\b", shape)
        for name in names.split("=")
    }
    unnamed = re.search(r"(?<![=\w])\d{1,9}(?:(?:x\d{1,9}){1,4}\b|(?= elements))", shape)
    sizes = [int(size) for size in unnamed[0].split("x")] if unnamed else []
    batch, depth = named.get("batch", 1), named.get("layers", 1)
    if "chain" in op and "layers" not in named:
        return None
    if "conv" in op:
        kernel = re.search(r"(\d{1,3})x(\d{1,3})", op)
        inputs, outputs = (named.get(name, named.get("c")) for name in ("cin", "cout"))
        positions = named.get("positions") or (prod(sizes) if sizes else None)
        if kernel and inputs and outputs and positions:
            return layers(inputs, outputs, batch * positions, int(kernel[1]) * int(kernel[2]), depth)
    elif re.search("matmul|gemm|linear", op) and "elements" not in shape:
        sizes = sizes or [named[name] for name in "mkn" if name in named]
        if len(sizes) == 3:
            return layers(sizes[1], sizes[2], batch * sizes[0], depth=depth)
    elif sizes and re.search("elementwise|linear", op):
        moved = 2 * _ELEMENT_BYTES * batch * prod(sizes)
        return Workload(batch * prod(sizes), moved, moved)
    return None
