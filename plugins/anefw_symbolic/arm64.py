"""What can be read straight from an arm64 instruction word: where control goes, and which addresses it names.

Scanning a whole image this way is hundreds of times faster than lifting it.
"""

import struct
from enum import Enum, auto
from functools import lru_cache

from anefw import CodeImage
from anefw.isa import signed

NOP = 0xD503201F
PAGE = 0x1000


class Flow(Enum):
    NEXT = auto()
    CALL = auto()
    INDIRECT_CALL = auto()
    BRANCH = auto()
    JUMP = auto()
    INDIRECT_JUMP = auto()
    RETURN = auto()
    TRAP = auto()
    INVALID = auto()


CALLS = (Flow.CALL, Flow.INDIRECT_CALL)
CONTINUES = (Flow.NEXT, Flow.BRANCH, *CALLS)


def read_words(image: CodeImage, address: int, size: int) -> tuple[int, ...]:
    data = image.read(address, size) or b""
    return struct.unpack_from(f"<{len(data) // 4}I", data)


@lru_cache(maxsize=1 << 17)
def flow(word: int) -> tuple[Flow, int]:
    """The kind of control flow, and the distance to its target if the word holds one."""
    if word & 0x7C000000 == 0x14000000:
        return Flow.CALL if word >> 31 else Flow.JUMP, 4 * signed(word, 26)
    if word & 0xFF000000 == 0x54000000 or word & 0x7E000000 == 0x34000000:  # b.cond, cbz
        return Flow.BRANCH, 4 * signed(word >> 5, 19)
    if word & 0x7E000000 == 0x36000000:  # tbz
        return Flow.BRANCH, 4 * signed(word >> 5, 14)
    if word & 0xFE1FF000 == 0xD61F0000:  # br, blr, ret, eret, with or without authentication
        return {0: Flow.INDIRECT_JUMP, 1: Flow.INDIRECT_CALL}.get(word >> 21 & 7, Flow.RETURN), 0
    if word & 0xFFE0001F in (0xD4200000, 0xD4400000):  # brk, hlt
        return Flow.TRAP, 0
    if word >> 25 & 0xF in (0, 1, 3) and word >> 10 != 0x804:  # reserved, except for Apple's AMX
        return Flow.INVALID, 0
    if word >> 25 & 7 == 7 and word >> 28 in (0xB, 0xD, 0xF):  # unallocated among the vector instructions
        return Flow.INVALID, 0
    return Flow.NEXT, 0


def named_address(word: int, address: int) -> int | None:
    """The result of `adr` or `adrp`."""
    if word & 0x1F000000 != 0x10000000:
        return None
    distance = signed((word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3, 21)
    return ((address & ~0xFFF) + (distance << 12) if word >> 31 else address + distance) % 2**64


def literal(word: int, address: int) -> range | None:
    """The bytes that a load from a literal pool reads."""
    if word & 0x3B000000 != 0x18000000:
        return None
    start = address + 4 * signed(word >> 5, 19)
    return range(start, start + (4 << (word >> 30) if word >> 26 & 1 else 8 if word >> 30 == 1 else 4))


def is_table_jump(words: tuple[int, ...], index: int) -> bool:
    """Whether a `br` goes to a sum, as a switch does, rather than to a function pointer."""
    register = words[index] >> 5 & 31
    return any(word & 0xFF00001F == 0x8B000000 | register for word in words[max(index - 3, 0) : index])
