"""The attributes of the table's operations that a probe can set, each from the probe's own parameters.

The rule for an attribute holds for every operation that has it. So `stride_h: 2` means the same to a convolution and
to a pool, and an operation that is added to the table can be probed if its attributes are here or have defaults.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from anefw.errors import UsageError
from anefw.graph.probe_spelling import Parameters
from anefw.graph.table import OPERATIONS, Shape
from anefw.graph.window_operations import window_padding

AXES = ("batch", "c", "h", "w")
SECOND_AXES = tuple(f"{axis}2" for axis in AXES)


class Attribute(NamedTuple):
    parameters: tuple[str, ...]
    """The probe's parameters that it is made of."""
    value: Callable[[Parameters, Shape], Any]
    """From those parameters and the input's shape."""


def attributes_of(op: str, given: Parameters, x: Shape) -> dict[str, Any]:
    """The attributes for which the probe gives some parameter. The others keep their defaults."""
    rules = {name: ATTRIBUTES[name] for name in OPERATIONS[op].parameters if name in ATTRIBUTES}
    return {name: rule.value(given, x) for name, rule in rules.items() if given.keys() & rule.parameters}


def kernel_of(given: Parameters) -> Shape:
    return _pair(given, "k", "kh", "kw")


def second_shape(given: Parameters, defaults: Shape) -> Shape:
    return tuple(given.get(axis, size) for axis, size in zip(SECOND_AXES, defaults, strict=True))


def _pair(given: Parameters, both: str, height: str, width: str) -> Shape:
    return given.get(height, given.get(both, 1)), given.get(width, given.get(both, 1))


def _stride(given: Parameters) -> Shape:
    return _pair(given, "stride", "stride_h", "stride_w")


def _padding(given: Parameters, x: Shape) -> Shape:
    """Top, left, bottom and right."""
    padding = window_padding(given.get("pad", "valid"), x[2:], kernel_of(given), _stride(given))
    return tuple(given.get(name, zeros) for name, zeros in zip(("pad_h", "pad_w") * 2, padding, strict=True))


def _axis(axis: int, x: Shape) -> int:
    """One below zero counts from the end."""
    if not -len(x) <= axis < len(x):
        raise UsageError(f"shape {x} has no axis {axis}")
    return axis % len(x)


def _ranges(given: Parameters, x: Shape) -> tuple[Shape, ...]:
    if "axis" not in given:
        raise UsageError("slice needs axis")
    axis = _axis(given["axis"], x)
    chosen = given.get("start", 0), given.get("stop", x[axis]), given.get("step", 1)
    return tuple(chosen if other == axis else (0, size, 1) for other, size in enumerate(x))


def _as_given(name: str) -> Attribute:
    return Attribute((name,), lambda given, x: given[name])


ATTRIBUTES = {
    **{name: _as_given(name) for name in ("groups", "slope", "alpha", "low", "high", "epsilon", "mode")},
    "kernel": Attribute(("k", "kh", "kw"), lambda given, x: kernel_of(given)),
    "stride": Attribute(("stride", "stride_h", "stride_w"), lambda given, x: _stride(given)),
    "pad": Attribute(("pad", "pad_h", "pad_w"), _padding),
    "counts_padding": Attribute(("exclude_pad",), lambda given, x: not given["exclude_pad"]),
    "factor": Attribute(("scale", "scale_h", "scale_w"), lambda given, x: _pair(given, "scale", "scale_h", "scale_w")),
    "axis": Attribute(("axis",), lambda given, x: _axis(given["axis"], x)),
    "axes": Attribute(("axes",), lambda given, x: tuple(sorted(_axis(axis, x) for axis in given["axes"]))),
    "order": Attribute(("perm",), lambda given, x: given["perm"]),
    "ranges": Attribute(("axis", "start", "stop", "step"), _ranges),
    "shape": Attribute(SECOND_AXES, lambda given, x: second_shape(given, (1, 1, 1, 1))),
}
"""By the attribute's name in the table."""
