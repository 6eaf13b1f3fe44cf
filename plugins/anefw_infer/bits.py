"""Small sums on sets of bits."""

from collections.abc import Iterable, Iterator


def ones(lsb: int, width: int) -> int:
    return (1 << width) - 1 << lsb


def lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def span(mask: int) -> tuple[int, int]:
    """The lowest bit and the width of the narrowest range that holds `mask`."""
    return lowest(mask), mask.bit_length() - lowest(mask)


def runs(mask: int) -> Iterator[tuple[int, int]]:
    """The lowest bit and the width of each run of set bits."""
    while mask:
        lsb = lowest(mask)
        width = lowest(~mask >> lsb)
        yield lsb, width
        mask &= ~ones(lsb, width)


def varying(words: Iterable[int]) -> int:
    """The bits that are not the same in all words."""
    some, every = 0, -1
    for word in words:
        some, every = some | word, every & word
    return some & ~every


def bits_text(lsb: int, width: int) -> str:
    return str(lsb) if width == 1 else f"{lsb + width - 1}:{lsb}"
