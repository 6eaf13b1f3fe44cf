"""What kind of numbers a switch's ids are."""

import re
from collections import Counter
from collections.abc import Sequence

# Arm's SMC Calling Convention: bit 31 marks a fast call, bits 29:24 name the service, and bits 23:17 are zero.
_FAST_CALL = 1 << 31
_MUST_BE_ZERO = 0x7F << 17
_RESERVED_SERVICES = range(8, 48)
# Linux's ioctl numbers: the direction in bits 31:30, the size in bits 29:16, and the driver's letter in bits 15:8.
_HAS_DIRECTION = range(1 << 30, 1 << 32)
_IOCTL_SIZES = range(1, 0x1000)
_IDS_PER_SUCCESSOR = 4
_FOUR_LETTERS = re.compile(rb"[A-Za-z0-9 ]{4}")


def are_smc_numbers(ids: Sequence[int]) -> bool:
    """Half must be fast calls. Yielding calls alone will not do: OP-TEE's algorithm 0x30000001 looks like one."""
    if any(number >> 32 or number & _MUST_BE_ZERO or number >> 24 & 0x3F in _RESERVED_SERVICES for number in ids):
        return False
    return all(number >> 24 for number in ids) and 2 * sum(1 for number in ids if number & _FAST_CALL) >= len(ids)


def are_ioctl_numbers(ids: Sequence[int]) -> bool:
    """Most have a direction, a size, and one letter."""
    sized = [number for number in ids if number in _HAS_DIRECTION and number >> 16 & 0x3FFF in _IOCTL_SIZES]
    letters = Counter(number >> 8 & 0xFF for number in sized)
    sizes = {number >> 16 for number in sized}
    return len(sizes) > 1 and any(letter and 2 * count > len(ids) for letter, count in letters.items())


def are_packed_codes(ids: Sequence[int]) -> bool:
    """All use the top byte, and few follow another. Such numbers are made of fields, and commands are counted off."""
    known = set(ids)
    successors = sum(1 for number in ids if number - 1 in known)
    return all(number >> 24 for number in ids) and successors * _IDS_PER_SUCCESSOR < len(ids)


def are_fourccs(ids: Sequence[int]) -> bool:
    """Most are four letters, as the names of pixel formats, codecs and a file's chunks are."""
    words = [number for number in ids if not number >> 32 and _FOUR_LETTERS.fullmatch(number.to_bytes(4, "little"))]
    return 2 * len(words) > len(ids)
