"""Arrays of indices that are kept as strides for as long as strides can describe them.

    counting((2, 3)).transpose((1, 0))      is 0 3 1 4 2 5: three steps of 1, each with two steps of 3

A view of a view is mostly such an array again, whatever its size. Where it is not, its indices are listed in a
numpy array. Each function here takes both forms.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import gcd, prod
from types import EllipsisType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from anefw.graph.table import Shape

Listed: TypeAlias = NDArray[np.int64]
_Key: TypeAlias = int | slice | EllipsisType


class Loop(NamedTuple):
    steps: int
    stride: int


@dataclass(frozen=True, slots=True)
class Strided:
    """Nested loops, outermost first, which give the indices in row-major order. The methods are numpy's.

    Make one with `strided`, so that equal arrays have equal loops.
    """

    offset: int
    loops: tuple[Loop, ...]
    shape: Shape

    @property
    def size(self) -> int:
        return prod(self.shape)

    def min(self) -> int:
        return self.offset

    def max(self) -> int:
        return self.offset + sum((steps - 1) * stride for steps, stride in self.loops)

    def __add__(self, term: int) -> "Strided":
        return Strided(self.offset + term, self.loops, self.shape)

    def __floordiv__(self, divisor: int) -> "Indices":
        if any(loop.stride % divisor for loop in self.loops):
            return listed(self) // divisor
        loops = tuple(Loop(steps, stride // divisor) for steps, stride in self.loops)
        return Strided(self.offset // divisor, loops, self.shape)

    def reshape(self, shape: Sequence[int]) -> "Strided":
        if -1 in shape:
            rest = self.size // -prod(shape)
            shape = [rest if size == -1 else size for size in shape]
        if prod(shape) != self.size:
            raise ValueError(f"cannot reshape {self.shape} into {tuple(shape)}")
        return Strided(self.offset, self.loops, tuple(shape))

    def transpose(self, order: Sequence[int]) -> "Indices":
        strides = _row_major(self.shape)
        return take(self, strided(0, [self.shape[axis] for axis in order], [strides[axis] for axis in order]))

    def swapaxes(self, first: int, second: int) -> "Indices":
        order = list(range(len(self.shape)))
        order[first], order[second] = second, first
        return self.transpose(order)

    def __getitem__(self, key: _Key | tuple[_Key, ...]) -> "Indices":
        offset = 0
        shape = []
        strides = []
        for part, size, stride in zip(_for_each_axis(key, self.shape), self.shape, _row_major(self.shape), strict=True):
            if isinstance(part, slice):
                places = range(size)[part]
                offset += places.start * stride
                shape.append(len(places))
                strides.append(places.step * stride)
            else:
                offset += range(size)[part] * stride
        return take(self, strided(offset, shape, strides))


Indices: TypeAlias = Strided | Listed


def strided(offset: int, shape: Sequence[int], strides: Iterable[int]) -> Strided:
    """No stride may be negative."""
    return Strided(offset, _merged(zip(shape, strides, strict=True)), tuple(shape))


def counting(shape: Sequence[int]) -> Strided:
    """0, 1, 2 and so on, in this shape."""
    return strided(0, [prod(shape)], [1]).reshape(shape)


def listed(indices: Indices) -> Listed:
    if not isinstance(indices, Strided):
        return indices
    flat = np.array([indices.offset], np.int64)
    for steps, stride in reversed(indices.loops):
        flat = np.add.outer(np.arange(steps) * stride, flat).ravel()
    return flat.reshape(indices.shape)


def as_strided(indices: Indices) -> Strided | None:
    """None if no loops give them."""
    if isinstance(indices, Strided):
        return indices
    starts = indices.ravel()
    loops = list[Loop]()
    while len(starts) > 1:
        stride = int(starts[1] - starts[0])
        is_even = np.diff(starts) == stride
        steps = gcd(len(starts), len(starts) if is_even.all() else int(is_even.argmin()) + 1)
        if steps == 1 or stride < 0:
            return None
        loops.insert(0, Loop(steps, stride))
        starts = starts[::steps]
    found = Strided(int(starts[0]), tuple(loops), indices.shape)
    return found if equal(found, indices) else None


def equal(one: Indices, other: Indices) -> bool:
    if isinstance(one, Strided) and isinstance(other, Strided):
        return one == other
    return np.array_equal(listed(one), listed(other))


def first(indices: Indices) -> int:
    return indices.offset if isinstance(indices, Strided) else int(indices.flat[0])


def as_range(indices: Indices) -> range:
    """The shortest that holds them all."""
    start = int(indices.min())
    if isinstance(indices, Strided):
        step = gcd(*(loop.stride for loop in indices.loops))
    else:
        step = int(np.gcd.reduce(np.flatnonzero(np.bincount(indices.ravel() - start))))
    return range(start, int(indices.max()) + 1, step or 1)


def has_repeats(indices: Indices) -> bool:
    if isinstance(indices, Strided) and _are_nested(indices.loops):
        return False
    if isinstance(indices, Strided) and any(loop.stride == 0 for loop in indices.loops):
        return True
    return bool(np.bincount(listed(indices).ravel()).max() > 1)


def broadcast(indices: Indices, shape: Sequence[int]) -> Indices:
    if not isinstance(indices, Strided):
        return np.broadcast_to(indices, shape)
    own = (1,) * (len(shape) - len(indices.shape)) + indices.shape
    if any(size not in (1, wanted) for size, wanted in zip(own, shape, strict=True)):
        raise ValueError(f"cannot broadcast {indices.shape} to {tuple(shape)}")
    strides = (stride if size > 1 else 0 for size, stride in zip(own, _row_major(own), strict=True))
    return take(indices, strided(0, shape, strides))


def collapsed(*arrays: Indices) -> list[Indices]:
    """With a size of 1 for each axis along which none of them changes."""
    result = list(arrays)
    for axis, size in enumerate(arrays[0].shape):
        if size > 1 and all(_is_constant_along(array, axis) for array in result):
            result = [array[(*[slice(None)] * axis, slice(1))] for array in result]
    return result


def coordinates(indices: Indices, shape: Shape, axis: int) -> Indices:
    """Where they lie along one axis of an array of this shape."""
    return take(strided(0, shape, [int(other == axis) for other in range(len(shape))]), indices)


def whole_rows(rows: Indices, width: int) -> Indices:
    """The indices of these rows of a matrix, along a further axis."""
    if not isinstance(rows, Strided):
        return rows[..., None] * width + np.arange(width)
    loops = [*((steps, stride * width) for steps, stride in rows.loops), (width, 1)]
    return Strided(rows.offset * width, _merged(loops), (*rows.shape, width))


def take(table: Indices, positions: Indices) -> Indices:
    """`table.flat[positions]`."""
    if not isinstance(table, Strided):
        return table.take(listed(positions))
    radix = _row_major([loop.steps for loop in table.loops])
    digits = [_Digit(steps, unit, stride) for (steps, stride), unit in zip(table.loops, radix, strict=True)]
    if isinstance(positions, Strided) and (composed := _composed(positions, digits)):
        return composed + table.offset
    return _converted(listed(positions), digits) + table.offset


def find(wanted: Strided, table: Strided) -> Strided | None:
    """The positions at which the table holds the wanted indices. None if it lacks one, or if no strides say where."""
    if not _are_nested(table.loops):
        return None
    return _composed(wanted + -table.offset, _digits_of_values(table))


def locate(wanted: Indices, table: Indices) -> Indices:
    """As `find`, for a table that is known to hold each wanted index once."""
    if isinstance(table, Strided) and _are_nested(table.loops):
        found = find(wanted, table) if isinstance(wanted, Strided) else None
        return found or _converted(listed(wanted) - table.offset, _digits_of_values(table))
    positions = np.empty(int(table.max()) + 1, np.int64)
    positions[listed(table).ravel()] = np.arange(table.size)
    return take(positions, wanted)


class _Digit(NamedTuple):
    """A digit of a mixed radix, for turning one number into another: each `unit` in the first is `worth` this much."""

    base: int
    unit: int
    worth: int


def _digits_of_values(table: Strided) -> list[_Digit]:
    """From an index in the table to its position."""
    radix = _row_major([loop.steps for loop in table.loops])
    digits = (_Digit(steps, stride, worth) for (steps, stride), worth in zip(table.loops, radix, strict=True))
    return sorted(digits, key=lambda digit: -digit.unit)


def _converted(numbers: Listed, digits: Sequence[_Digit]) -> Listed:
    result = np.zeros(numbers.shape, np.int64)
    for _, unit, worth in digits:
        places, numbers = np.divmod(numbers, unit) if unit > 1 else (numbers, numbers)
        result += places * worth
    return result


def _composed(numbers: Strided, digits: Sequence[_Digit]) -> Strided | None:
    """`_converted`, on the strides alone. That holds if no sum of them carries from one digit into the next."""
    start = _spelled(numbers.offset, digits)
    if start is None:
        return None
    highest = start
    loops = list[tuple[int, int]]()
    waiting = list(numbers.loops)
    while waiting:
        steps, stride = waiting.pop()
        step = _spelled(stride, digits)
        if step is None:
            return None
        fitting = min([steps, *((digit.base - 1) // by + 1 for digit, by in zip(digits, step, strict=True) if by)])
        if steps % fitting:
            return None
        if fitting < steps:  # The loop runs on into the next digit, so it is two loops.
            waiting.append(Loop(steps // fitting, stride * fitting))
        highest = [place + (fitting - 1) * by for place, by in zip(highest, step, strict=True)]
        loops.insert(0, (fitting, _worth(step, digits)))
    if any(place >= digit.base for place, digit in zip(highest, digits, strict=True)):
        return None
    return Strided(_worth(start, digits), _merged(loops), numbers.shape)


def _spelled(number: int, digits: Sequence[_Digit]) -> list[int] | None:
    places = []
    for base, unit, _ in digits:
        place, number = divmod(number, unit)
        if not 0 <= place < base:
            return None
        places.append(place)
    return None if number else places


def _worth(places: Sequence[int], digits: Sequence[_Digit]) -> int:
    return sum(place * digit.worth for place, digit in zip(places, digits, strict=True))


def _merged(loops: Iterable[tuple[int, int]]) -> tuple[Loop, ...]:
    """Without loops of one step, and with one loop for those that continue each other."""
    merged: list[Loop] = []
    for steps, stride in loops:
        if steps == 1:
            continue
        if merged and merged[-1].stride == steps * stride:
            steps *= merged.pop().steps
        merged.append(Loop(steps, stride))
    return tuple(merged)


def _are_nested(loops: Iterable[Loop]) -> bool:
    """Whether each stride steps past all that the shorter ones reach."""
    reach = 0
    for steps, stride in sorted(loops, key=lambda loop: loop.stride):
        if stride <= reach:
            return False
        reach += (steps - 1) * stride
    return True


def _is_constant_along(array: Indices, axis: int) -> bool:
    if isinstance(array, Strided) and _are_nested(array.loops):
        return False
    before = (slice(None),) * axis
    plane = array[(*before, slice(1))]
    # The last plane settles most cases cheaply.
    return equal(plane, array[(*before, slice(-1, None))]) and equal(broadcast(plane, array.shape), array)


def _row_major(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _for_each_axis(key: _Key | tuple[_Key, ...], shape: Shape) -> list[Any]:
    parts = list(key) if isinstance(key, tuple) else [key]
    if ... not in parts:
        parts.append(...)
    at = parts.index(...)
    return [*parts[:at], *[slice(None)] * (len(shape) - len(parts) + 1), *parts[at + 1 :]]
