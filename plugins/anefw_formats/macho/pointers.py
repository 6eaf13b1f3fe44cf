"""What the 64 bits of a chained pointer mean, in each format of mach-o/fixup-chains.h."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from anefw.isa import signed


class Fixup(NamedTuple):
    """A pointer for the loader to write. With a symbol, `target` is added to that symbol's address."""

    address: int
    target: int
    symbol: str | None = None


class Origins(NamedTuple):
    """What the numbers in a pointer count from."""

    base: int
    segments: Sequence[int]
    imports: Sequence[tuple[str, int]]
    """Names and addends."""
    cache_level: int = 0


Target = tuple[int, str | None]


class PointerFormat(NamedTuple):
    stride: int
    link_bits: int
    """The width of the distance to the next pointer, which starts at bit 51 in every format."""
    decode: Callable[[int, Origins], Target]
    """Drops what a pointer would be signed with. An index that is out of range raises IndexError."""


def _bits(word: int, lsb: int, width: int) -> int:
    return word >> lsb & (1 << width) - 1


def _imported(origins: Origins, ordinal: int, addend: int) -> Target:
    name, shared_addend = origins.imports[ordinal]
    return shared_addend + addend, name


def _arm64e(word: int, origins: Origins, *, relative: bool, ordinal_bits: int = 16) -> Target:
    authenticated, bound = word >> 63, word >> 62 & 1
    if bound:
        return _imported(origins, _bits(word, 0, ordinal_bits), 0 if authenticated else signed(word >> 32, 19))
    if authenticated:
        return origins.base + _bits(word, 0, 32), None
    # An address is sign-extended up to its top byte, which is how one in the kernel's half fits in 43 bits.
    target = origins.base + _bits(word, 0, 43) if relative else signed(word, 43) % 2**56
    return target | _bits(word, 43, 8) << 56, None


def _plain(word: int, origins: Origins, *, relative: bool) -> Target:
    if word >> 63:
        return _imported(origins, _bits(word, 0, 24), _bits(word, 24, 8))
    return (origins.base if relative else 0) + _bits(word, 0, 36) | _bits(word, 36, 8) << 56, None


def _kernel_cache(word: int, origins: Origins) -> Target:
    offset, level = _bits(word, 0, 30), _bits(word, 30, 2)
    if level == origins.cache_level:
        return origins.base + offset, None
    return 0, f"kernel_collection_{level}+{offset:#x}"


def _segmented(word: int, origins: Origins) -> Target:
    return origins.segments[_bits(word, 28, 4)] + _bits(word, 0, 28), None


ARM64E, ARM64E_FIRMWARE = 1, 10

FORMATS = {
    ARM64E: PointerFormat(8, 11, partial(_arm64e, relative=False)),
    2: PointerFormat(4, 12, partial(_plain, relative=False)),  # 64
    6: PointerFormat(4, 12, partial(_plain, relative=True)),  # 64_OFFSET
    7: PointerFormat(4, 11, partial(_arm64e, relative=True)),  # ARM64E_KERNEL
    8: PointerFormat(4, 12, _kernel_cache),  # 64_KERNEL_CACHE
    9: PointerFormat(8, 11, partial(_arm64e, relative=True)),  # ARM64E_USERLAND
    ARM64E_FIRMWARE: PointerFormat(4, 11, partial(_arm64e, relative=False)),
    11: PointerFormat(1, 12, _kernel_cache),  # X86_64_KERNEL_CACHE
    12: PointerFormat(8, 11, partial(_arm64e, relative=True, ordinal_bits=24)),  # ARM64E_USERLAND24
    14: PointerFormat(4, 12, _segmented),  # ARM64E_SEGMENTED
}
