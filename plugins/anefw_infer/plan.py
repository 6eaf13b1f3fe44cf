"""Probe plans: which small models to compile, so that each parameter's effect can be told from the others'."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from anefw import AnefwError
from anefw.graph import probe_graph, zero_weights

Parameters = Mapping[str, Any]
Plan = Mapping[str, Parameters]

_SHAPE = {"batch": 1, "c": 24, "h": 5, "w": 12}
_CONV = {
    "op": "conv",
    "c": 6,
    "h": 14,
    "w": 19,
    "cout": 10,
    "kh": 3,
    "kw": 1,
    "stride": 1,
    "pad": "valid",
    "bias": False,
}
_MATMUL = {"op": "matmul", "m": 6, "k": 96, "n": 160}

# A base, and the other values that each of its parameters takes alone. The largest sizes are the engine's limits.
_SWEEPS: tuple[tuple[Parameters, Mapping[str, tuple[Any, ...]]], ...] = (
    (
        {"op": "add", **_SHAPE},
        {
            "batch": (2, 3, 7),
            "c": (1, 255, 256, 257, 16384),
            "h": (1, 31, 256, 16384),
            "w": (1, 32, 33, 127, 256, 16384),
        },
    ),
    (_CONV, {"c": (1, 17, 64), "h": (9, 33), "w": (8, 65), "cout": (1, 31, 64), "kh": (1, 2, 5), "kw": (2, 4, 7)}),
    (_CONV, {"stride": (2,), "pad": ("same",), "bias": (True,)}),
    (_MATMUL, {"m": (1, 17, 33, 65, 255), "k": (1, 255, 512), "n": (17, 256, 1023)}),
    ({"op": "add_scalar", **_SHAPE, "value": 0.5}, {"value": (-3.0, 0.1, 1000.0)}),
    ({"op": "mul_scalar", **_SHAPE, "value": 0.75}, {"value": (-2.5, 0.3, 300.0)}),
)
_OTHER_OPERATIONS = ("mul", "sub", "max", "min", "relu", "sigmoid")
_OTHER_SHAPE = {"batch": 2, "c": 7, "h": 9, "w": 40}
# Sums, products and quotients show only when several parameters leave the base together.
_MIXED_CONVS = (
    (3, 21, 40, 5, 5, 3, 2, "same", True),
    (9, 12, 70, 7, 2, 4, 1, "same", False),
    (5, 30, 11, 13, 7, 7, 2, "same", False),
    (11, 17, 23, 3, 4, 10, 1, "same", True),
    (2, 25, 99, 20, 9, 1, 2, "same", True),
    (8, 35, 130, 33, 6, 2, 2, "same", False),
    (7, 40, 13, 2, 4, 3, 2, "valid", True),
    (4, 11, 91, 9, 2, 6, 2, "valid", False),
    (13, 27, 35, 6, 6, 5, 1, "valid", True),
)

# The other kinds of task. No two sizes of a probe are equal, and a pair such as the strides differs, so that no role
# can pass for its neighbour.
_FIRST = {"batch": 2, "c": 7, "h": 9, "w": 40}
_SECOND = {"batch": 1, "c": 24, "h": 13, "w": 6}
_BOTH_INPUTS = {**_FIRST, **{f"{axis}2": size for axis, size in _FIRST.items()}}
_OPERATIONS: tuple[Parameters, ...] = (
    # Each input is broadcast along each axis.
    *({"op": "add", **_BOTH_INPUTS, axis: 1} for axis in ("batch2", "c2", "h2", "w2")),
    *({"op": "sub", **_BOTH_INPUTS, axis: 1} for axis in ("c", "h", "w")),
    {"op": "mul", **_SECOND, "c2": 24},
    {"op": "add", **_FIRST, "activation": "relu"},
    {"op": "add", **_SECOND, "activation": "relu", "depth": 3},
    {"op": "div", **_FIRST},
    *({"op": op, **_SECOND} for op in ("abs", "tanh", "gelu", "exp")),
    {"op": "max_pool", **_FIRST, "kh": 3, "kw": 2, "stride_h": 2, "stride_w": 1, "pad_h": 1},
    {"op": "max_pool", **_SECOND, "kh": 2, "kw": 5, "stride_h": 1, "stride_w": 2, "pad_w": 2},
    {"op": "average_pool", **_FIRST, "kh": 2, "kw": 3, "stride": 2},
    {"op": "average_pool", **_SECOND, "kh": 3, "kw": 3, "pad": "same", "exclude_pad": True},
    {"op": "reduce_sum", **_FIRST, "axes": 1},
    {"op": "reduce_mean", **_FIRST, "axes": "2,3"},
    {"op": "reduce_mean", **_SECOND, "axes": 3},
    {"op": "reduce_max", **_SECOND, "axes": 2},
    {"op": "reduce_min", **_FIRST, "axes": 3},
    {"op": "softmax", **_SECOND, "axis": 1},
    {"op": "softmax", **_FIRST, "axis": 3},
    {"op": "layer_norm", **_FIRST, "axes": 3},
    {"op": "layer_norm", **_SECOND, "axes": "1,2,3", "epsilon": 0.25},
    {"op": "rms_norm", **_SECOND, "axes": 1, "epsilon": 0.001},
    {"op": "batched_matmul", "m": 5, "k": 48, "n": 70},
    {"op": "batched_matmul", "batch": 2, "m": 24, "k": 100, "n": 33},
    {"op": "batched_matmul", "batch": 3, "m": 40, "k": 20, "n": 9},
    *({"op": "transpose", **_FIRST, "perm": perm} for perm in ("0,1,3,2", "0,2,1,3", "0,3,2,1")),
    {"op": "concat", **_FIRST, "c2": 3, "axis": 1},
    {"op": "concat", **_SECOND, "w2": 11, "axis": 3},
    {"op": "slice", **_SECOND, "axis": 1, "start": 5, "stop": 22},
    {"op": "slice", **_FIRST, "axis": 3, "start": 3, "stop": 36, "step": 2},
    {"op": "upsample", **_SECOND, "scale_h": 3, "scale_w": 2, "mode": "nearest"},
    {"op": "upsample", **_FIRST, "scale": 2, "mode": "bilinear"},
    {"op": "conv", **_SECOND, "cout": 24, "kh": 3, "kw": 5, "groups": 24, "pad": "same"},
    {"op": "conv", **_SECOND, "cout": 36, "kh": 2, "kw": 3, "groups": 4, "bias": True},
    {"op": "conv", **_FIRST, "cout": 12, "kh": 3, "kw": 5, "stride_h": 1, "stride_w": 2, "pad_w": 2},
    {"op": "conv", **_FIRST, "cout": 5, "kh": 4, "kw": 2, "stride_h": 2, "stride_w": 1, "pad_h": 1},
    {"op": "conv", **_SECOND, "cout": 24, "activation": "relu", "depth": 2, "residual": True},
    {"op": "conv", **_FIRST, "cout": 20, "bias": True, "activation": "sigmoid"},
    {"op": "conv", **_SECOND, "cout": 48, "sparsity": 0.75},
    # A large plane and few outputs make several cores share a channel group.
    {"op": "conv", "c": 8, "h": 20, "w": 70, "cout": 4, "kh": 3, "kw": 2},
    {"op": "conv", "c": 16, "h": 64, "w": 250, "cout": 1},
    {"op": "ffn", "m": 6, "k": 40, "hidden": 72, "bias": True},
)


def standard_plan() -> Plan:
    """The sweeps, and then a few probes for each other kind of operation."""
    return named((*_sweep_probes(), *_OPERATIONS))


def sweep_plan() -> Plan:
    """Arithmetic, convolutions and linear layers, at sizes that vary one at a time."""
    return named(_sweep_probes())


def _sweep_probes() -> Iterator[Parameters]:
    for base, sweeps in _SWEEPS:
        yield base
        yield from ({**base, name: value} for name, values in sweeps.items() for value in values)
    yield from ({"op": op, **shape} for op in ("add", *_OTHER_OPERATIONS) for shape in (_SHAPE, _OTHER_SHAPE))
    yield from (dict(zip(_CONV, ("conv", *values), strict=True)) for values in _MIXED_CONVS)
    yield from ({"op": "matmul", "m": m, "k": k, "n": n} for m, k, n in ((3, 33, 70), (40, 130, 9)))


def further_plan(wanted: Iterable[Parameters], have: Sequence[Parameters]) -> Plan:
    """The wanted probes that are new and can be built. If none so far can, they are of the user's own making."""
    are_ours = any(map(_can_be_built, have))
    return named(one for one in wanted if one not in have and (_can_be_built(one) or not are_ours))


def _can_be_built(parameters: Parameters) -> bool:
    try:
        probe_graph(parameters, zero_weights)
    except AnefwError:
        return False
    return True


def named(probes: Iterable[Parameters]) -> Plan:
    """Name each distinct probe for its values."""
    plan: dict[str, Parameters] = {}
    for parameters in probes:
        if parameters not in plan.values():
            words = (_word(name, value) for name, value in parameters.items())
            name = re.sub(r"[^a-z0-9_]", "_", "_".join(words).lower().replace("-", "m"))[:100]
            plan[f"{name}_{len(plan)}" if name in plan or not name else name] = parameters
    return plan


def _word(name: str, value: Any) -> str:
    """A word such as `same` speaks for itself, and numbers follow their parameter's name."""
    return value if isinstance(value, str) and not value[:1].isdigit() else f"{name}{value}"
