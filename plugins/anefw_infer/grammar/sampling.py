"""Choose what the search looks at: little of everything, and first what is least likely to be noise."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
T = TypeVar("T")

ODD_SHARE = 0.2
"""A tenth of the files may be odd, and a sample may draw twice its share of them."""
_TYPICAL_SHARE = 0.6
"""Of the median stream's count of popular words. No real stream was seen to hold less than 0.63 of it."""
_TYPICAL_STREAMS = 40
_DOUBTFUL_STREAMS = 8
_TASKS_OF_ALL_STREAMS = 64
_TASKS_OF_ANY_STREAM = 4


def as_words(streams: Iterable[bytes]) -> list[Array]:
    """The distinct streams that hold whole words, not all zero. Their order does not depend on the given one."""
    usable = {data for data in streams if len(data) % 4 == 0 and data.strip(b"\0")}
    return [np.frombuffer(data, "<u4").astype(np.int64) for data in sorted(usable, key=lambda data: (len(data), data))]


def split_typical(streams: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """The streams that hold enough of the popular words, which most streams hold; and the doubtful rest.

    Record words recur in every stream of one format. Noise and other formats lack them.
    """
    vocabularies = [np.unique(stream) for stream in streams]
    words, holders = np.unique(np.concatenate(vocabularies), return_counts=True)
    popular = words[2 * holders > len(streams)]
    held = [np.isin(vocabulary, popular).sum() for vocabulary in vocabularies]
    enough = _TYPICAL_SHARE * np.median(held)
    typical = [stream for stream, count in zip(streams, held, strict=True) if count >= enough]
    doubtful = [stream for stream, count in zip(streams, held, strict=True) if count < enough]
    return typical, doubtful


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` items, at even steps from the first."""
    if len(items) <= count:
        return list(items)
    return [items[index * len(items) // count] for index in range(count)]


def sample(typical: Sequence[T], doubtful: Sequence[T], length: Callable[[T], int]) -> tuple[list[T], list[T]]:
    """Some streams of each sort, of as many lengths as there are."""

    def some(streams: Sequence[T], count: int) -> list[T]:
        one_of_each = {length(stream): index for index, stream in enumerate(streams)}
        chosen = dict.fromkeys([*spread(list(one_of_each.values()), count), *spread(range(len(streams)), count)])
        return [streams[index] for index in chosen][:count]

    chosen = some(typical, _TYPICAL_STREAMS)
    return chosen, some(doubtful, max(_DOUBTFUL_STREAMS, _TYPICAL_STREAMS - len(chosen)))


def tasks_per_stream(streams: int) -> int:
    """How many tasks of one stream count. One long program must not outvote many short ones."""
    return max(_TASKS_OF_ANY_STREAM, _TASKS_OF_ALL_STREAMS // streams)
