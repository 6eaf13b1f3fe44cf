"""Fit a model's state to the fixed shapes that it was compiled for.

A cache that grows fills the last places of its axis, and the mask hides the places before them. With room for 4 tokens,
2 held and 1 new:

    past     0 0 a b        mask  0 0 1 1 1
    present  0 0 a b c      of which the caller sees  a b c

So a caller gives and gets just what the model with open sizes would take and give.
"""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from anefw.errors import UsageError
from anefw.graph.host import Host, growing_axes
from anefw.graph.nodes import Node
from anefw.graph.table import Array


class _Cache(NamedTuple):
    node: Node
    output: str
    axis: int
    grown: int
    """The length of the output."""


def with_state(host: Host, inputs: Mapping[str, ArrayLike]) -> tuple[dict[str, Array], int]:
    """The inputs at their full shapes, and how many places of the cache are empty. State that is not given is new."""
    arrays = {name: np.asarray(values) for name, values in inputs.items()}
    caches = _caches(host)
    empty = _empty_places(caches, arrays)
    if empty:
        for cache in caches:
            if cache.node.name in arrays:
                arrays[cache.node.name] = _padded(arrays[cache.node.name], cache.axis, empty)
        for mask in _masks(host, caches):
            if mask.name in arrays:
                arrays[mask.name] = _padded_mask(mask, arrays[mask.name], empty)
    new = {node.name: np.zeros(node.shape, np.float16) for node in host.inputs if node.name in host.state}
    return new | arrays, empty


def without_empty_places(host: Host, outputs: Mapping[str, Array], empty: int) -> dict[str, Array]:
    held = {cache.output: np.delete(outputs[cache.output], range(empty), cache.axis) for cache in _caches(host)}
    return {**outputs, **held}


def _caches(host: Host) -> list[_Cache]:
    caches = []
    for node in (node for node in host.inputs if node.name in host.state):
        output = host.state[node.name]
        shape = host.after.outputs[output].shape
        caches += [_Cache(node, output, axis, shape[axis]) for axis in growing_axes(node.shape, shape)[:1]]
    return caches


def _empty_places(caches: list[_Cache], arrays: Mapping[str, Array]) -> int:
    counts = set()
    for node, _, axis, _ in caches:
        if node.name in arrays and arrays[node.name].ndim != len(node.shape):
            raise UsageError(f"{node.name} has shape {list(arrays[node.name].shape)}, and takes {list(node.shape)}")
        held = arrays[node.name].shape[axis] if node.name in arrays else 0
        room = node.shape[axis]
        if held > room:
            raise UsageError(
                f"the cache is full: {node.name} holds {held} places, and was compiled for {room}; "
                "compile the model with a longer one"
            )
        counts.add(room - held)
    if len(counts) > 1:
        raise UsageError("the tensors of the cache differ in length; give all of them, or none")
    return max(counts, default=0)


def _masks(host: Host, caches: list[_Cache]) -> list[Node]:
    """The inputs of whole numbers that have a value for each place of the grown cache.

    A mask for cross-attention is none of them, though the encoder's text may have the same length.
    """
    whole = [node for node in host.inputs if node.is_whole and node.name not in host.state]
    masks = [node for node in whole if node.shape[-1:] == (caches[0].grown,) and not _is_of_encoder(node)]
    if not masks:
        raise UsageError(
            f"the model has no mask of 0 and 1 to hide the empty places of its cache, so {caches[0].node.name} must be "
            "given in full; or export it with an attention mask"
        )
    counts_places = any(node.op == "cumsum" for node in host.before.nodes)
    others = [node for node in host.inputs if node.name not in host.state and not _is_of_encoder(node)]
    if not counts_places and len(others) - len(masks) < 2:
        warnings.warn(
            "the model takes no positions; if it counts them from its cache's length, they are wrong until that is "
            "full, so export it with position_ids",
            RuntimeWarning,
            stacklevel=2,
        )
    return masks


def _is_of_encoder(node: Node) -> bool:
    return "encoder" in node.name or "cross" in node.name


def _padded_mask(mask: Node, array: Array, empty: int) -> Array:
    if array.shape[-1:] != (length := mask.shape[-1] - empty,):
        raise UsageError(
            f"{mask.name} has shape {list(array.shape)}, and needs {length} along its last axis: "
            "a value for each token in the cache, and for each new one"
        )
    return _padded(array, array.ndim - 1, empty)


def _padded(array: Array, axis: int, count: int) -> Array:
    return np.pad(array, [(count * (other == axis), 0) for other in range(array.ndim)])
