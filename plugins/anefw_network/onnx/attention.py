"""Attention, and the rotation of its queries and keys by their positions."""

from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np

from anefw import UsageError
from anefw.graph import (
    Node,
    attention_steps,
    constant,
    folded,
    is_known,
    make_node,
    picked,
    reshaped,
    sliced,
    transposed,
)
from anefw_network.onnx.call import Call
from anefw_network.translating import as_node

_MASK, _PAST_KEY, _PAST_VALUE, _LENGTHS = 3, 4, 5, 6
"""The positions of Attention's optional inputs."""
_HEADS_AND_TOKENS = (0, 2, 1, 3)


def _with_heads(x: Node, heads: int) -> Node:
    """Batch, heads, tokens and features. With three axes, the heads lie side by side in the last."""
    if len(x.shape) == 4:
        if heads not in (0, x.shape[1]):
            raise UsageError(f"shape {x.shape} does not have {heads} heads")
        return x
    batch, tokens, width = x.shape
    return transposed(reshaped(x, (batch, tokens, heads, width // heads)), _HEADS_AND_TOKENS)


def _as_given(call: Call, y: Node) -> Node:
    if len(call.x.shape) == 4:
        return y
    batch, heads, tokens, width = y.shape
    return reshaped(transposed(y, _HEADS_AND_TOKENS), (batch, tokens, heads * width))


def _after_past(call: Call, position: int, x: Node) -> Node:
    """At the first step the past may be empty."""
    has_past = call.has(position) and all(call.value(position).shape)
    return make_node("concat", call.tensor(position), x, axis=2) if has_past else x


def _attention(call: Call) -> list[Node]:
    call.ignore("softmax_precision")  # The graph is in real numbers.
    query = _with_heads(call.x, call.setting("q_num_heads", 0))
    new_key, new_value = (_with_heads(call.tensor(position), call.setting("kv_num_heads", 0)) for position in (1, 2))
    key, value = _after_past(call, _PAST_KEY, new_key), _after_past(call, _PAST_VALUE, new_value)
    masks = list(_masks(call, queries=query.shape[2], keys=key.shape[2], past=key.shape[2] - new_key.shape[2]))
    mask = [reduce(partial(make_node, "add"), masks)] if masks else []
    settings = {"scale": call.setting("scale", query.shape[3] ** -0.5), "softcap": max(call.setting("softcap"), 0.0)}
    y = make_node("attention", query, key, value, *mask, **settings)
    scores = attention_steps(query, key, *mask, **settings)[call.choice("qk_matmul_output_mode", 0, 1, 2, 3)]
    return [_as_given(call, y), key, value, scores]


def _masks(call: Call, *, queries: int, keys: int, past: int) -> Iterator[Node]:
    """Each is added to the scores."""
    if call.has(_MASK):
        mask = _hiding(call.tensor(_MASK)) if call.tensor(_MASK).dtype == "bool" else call.tensor(_MASK)
        if (missing := keys - mask.shape[-1]) > 0:
            hidden = constant(np.full((*mask.shape[:-1], missing), -np.inf, np.float32))
            mask = make_node("concat", mask, hidden, axis=len(mask.shape) - 1)
        yield mask
    places = np.arange(keys)
    # How far each key lies after each query, if the queries start at 0.
    distances = places - np.arange(queries)[:, None]
    behind, ahead = call.setting("left_window_size", -1), call.setting("right_window_size", -1)
    ahead = 0 if call.flag("is_causal") else ahead
    if not call.has(_LENGTHS):
        is_seen = ((behind < 0) | (distances - past >= -behind)) & ((ahead < 0) | (distances - past <= ahead))
        if not is_seen.all():
            yield constant(np.where(is_seen, 0, -np.inf).astype(np.float32))
        return
    if call.has(_PAST_KEY):
        raise UsageError("it has both a past and the lengths of a cache")
    # The queries are the last tokens of each length.
    lengths = reshaped(call.tensor(_LENGTHS), (call.x.shape[0], 1, 1, 1))
    yield _hiding(make_node("greater", lengths, as_node(places)))
    if behind >= 0:
        yield _hiding(make_node("less_equal", lengths, as_node(distances + queries + behind)))
    if ahead >= 0:
        yield _hiding(make_node("greater_equal", lengths, as_node(distances + queries - ahead)))


def _hiding(is_seen: Node) -> Node:
    return make_node("select", is_seen, 0.0, -np.inf)


def _rotary_embedding(call: Call) -> Node:
    """Each pair of features is a point in a plane, which is turned by its token's angle."""
    x = _with_heads(call.x, call.setting("num_heads", 0))
    width = call.setting("rotary_embedding_dim") or x.shape[3]
    cosines, sines = (_for_tokens(call, call.tensor(position)) for position in (1, 2))
    if 2 * cosines.shape[3] != width:
        raise UsageError(f"its {cosines.shape[3]} angles do not turn {width} features")
    is_interleaved = call.flag("interleaved")
    halves = ((0, width, 2), (1, width, 2)) if is_interleaved else ((0, width // 2), (width // 2, width))
    first, second = (sliced(x, 3, *half) for half in halves)
    parts = [
        make_node("sub", make_node("mul", first, cosines), make_node("mul", second, sines)),
        make_node("add", make_node("mul", first, sines), make_node("mul", second, cosines)),
    ]
    if is_interleaved:
        pairs = make_node("concat", *(reshaped(part, (*part.shape, 1)) for part in parts), axis=4)
        parts = [reshaped(pairs, (*x.shape[:3], width))]
    if width < x.shape[3]:
        parts.append(sliced(x, 3, width, x.shape[3]))
    return _as_given(call, make_node("concat", *parts, axis=3) if parts[1:] else parts[0])


def _for_tokens(call: Call, table: Node) -> Node:
    """With positions, a table has a row for each position. Without, it has one for each token already."""
    if not call.has(3):
        return reshaped(table, (table.shape[0], 1, *table.shape[1:]))
    positions = call.tensor(3)
    if is_known(positions) and not is_known(table):
        rows = picked(table, 0, [range(table.shape[0])[position] for position in call.array(3).ravel()])
    else:
        rows = folded(make_node("take", table, positions, axis=0))
    return reshaped(rows, (positions.shape[0], 1, positions.shape[1], table.shape[1]))


OPERATORS: dict[str, Callable[[Call], Node | list[Node]]] = {
    "Attention": _attention,
    "RotaryEmbedding": _rotary_embedding,
}
