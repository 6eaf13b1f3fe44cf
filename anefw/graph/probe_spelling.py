"""How a probe's parameters are spelt in plans and manifests, and what each may hold."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from anefw.errors import UsageError

Parameters = Mapping[str, Any]

_MOST_SIZE = (1 << 31) - 1
_OTHER_NAMES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "minimum": "min",
    "maximum": "max",
    "gemm": "matmul",
    "matmul_runtime": "batched_matmul",
    "avg_pool": "average_pool",
    "hardswish": "hard_swish",
}
# An ending of an operation's name may stand for parameters: `upsample_bilinear` is `upsample` with that `mode`.
_ENDINGS: dict[str, tuple[tuple[str, ...], Parameters]] = {
    "scalar": (("add", "sub", "mul", "div", "min", "max"), {"value": 0.5}),
    "broadcast": (("add", "sub", "mul", "div", "min", "max"), {}),
    "nearest": (("upsample",), {"mode": "nearest"}),
    "bilinear": (("upsample",), {"mode": "bilinear"}),
}


def split_name(name: object) -> tuple[str, Parameters]:
    """An operation's usual name, and the parameters that this spelling of it implies."""
    op = str(name).lower()
    stem, _, ending = op.rpartition("_")
    stems, implied = _ENDINGS.get(ending, ((), {}))
    return (stem, implied) if stem in stems else (_OTHER_NAMES.get(op, op), {})


def read_value(name: str, value: Any) -> Any:
    """The value as an operation takes it. Raise `UsageError` if the parameter cannot hold it."""
    read = _READERS[name](value) if name in _READERS else _size(value)
    if read is None:
        raise UsageError(f"{name} cannot be {value!r}")
    return read


def _whole(least: int) -> Callable[[Any], int | None]:
    return lambda value: value if type(value) is int and least <= value <= _MOST_SIZE else None


_size, _count, _index = _whole(1), _whole(0), _whole(-_MOST_SIZE)


def _number(value: Any) -> float | None:
    return value if type(value) in (int, float) else None


def _share(value: Any) -> float | None:
    return value if _number(value) is not None and 0 <= value <= 1 else None


def _word(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _flag(value: Any) -> bool | None:
    return bool(value) if type(value) in (bool, int) and value in (0, 1) else None


def _indices(value: Any) -> tuple[int, ...] | None:
    """From `2`, `[2, 3]` or `"2,3"`."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,9}(, *-?[0-9]{1,9})*", value):
        return tuple(map(int, value.split(",")))
    items = tuple(value) if isinstance(value, list | tuple) else (value,)
    return items if items and None not in map(_index, items) else None


# Each gives None for a value that it does not take. A parameter that is not listed is a size.
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("activation", "mode"), _word),
    **dict.fromkeys(("bias", "exclude_pad", "residual"), _flag),
    **dict.fromkeys(("value", "slope", "alpha", "low", "high"), _number),
    **dict.fromkeys(("axes", "perm", "reps"), _indices),
    **dict.fromkeys(("pad_h", "pad_w", "start"), _count),
    "axis": _index,
    "pad": lambda value: value if type(value) in (int, str) else None,
    **dict.fromkeys(("epsilon", "sparsity"), _share),
}
