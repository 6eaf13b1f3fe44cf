"""Spread the functions of one image over the workers."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from anefw import CodeImage, Function

T = TypeVar("T")

# In bytes of code. A smaller part would not pay for its job, and a larger one might run out of time.
_SMALLEST_PART = 0x10000
_LARGEST_PART = 0x80000
# Each job is sent all of the image's functions, so their number must not grow with it for long.
_USUAL_PARTS = 16


def in_parts(functions: Sequence[Function]) -> list[frozenset[int]]:
    """The addresses of functions, in parts with equal amounts of code. There is at least one."""
    total = sum(function.size for function in functions)
    size = min(max(total // _USUAL_PARTS, _SMALLEST_PART), _LARGEST_PART)
    parts: list[set[int]] = [set() for _ in range(total // size + 1)]
    before = 0
    for function in functions:
        parts[before * len(parts) // (total + 1)].add(function.address)
        before += function.size
    return [frozenset(part) for part in parts]


def in_part(functions: Sequence[Function], part: frozenset[int] | None) -> list[Function]:
    """With no part, that is all of them."""
    return [function for function in functions if part is None or function.address in part]


class _Made(NamedTuple, Generic[T]):
    image: CodeImage
    arguments: tuple[object, ...]
    value: T


class KeptBetweenParts(Generic[T]):
    """Calls `make` only when the arguments differ from the last ones, since a worker gets several parts in a row.

    What is made may remember answers, but none may depend on what it was asked before.
    """

    def __init__(self, make: Callable[..., T]) -> None:
        self._make = make
        self._last: _Made[T] | None = None

    def __call__(self, image: CodeImage, *arguments: object) -> T:
        if self._last is None or self._last.image is not image or self._last.arguments != arguments:
            self._last = None  # Its memory is free before the next one grows.
            self._last = _Made(image, arguments, self._make(image, *arguments))
        return self._last.value
