"""The arithmetic of arm64 relocations, by their names in ELF without `R_AARCH64_`."""

from collections.abc import Callable
from dataclasses import dataclass


def _absolute(target: int, place: int) -> int:
    return target


def _relative(target: int, place: int) -> int:
    return target - place


def _page(target: int, place: int) -> int:
    return (target & ~0xFFF) - (place & ~0xFFF)


def _within_page(target: int, place: int) -> int:
    return target & 0xFFF


@dataclass(frozen=True)
class Rule:
    """Compute a number, drop its `shift` low bits, and deal the rest out to `fields` (lsb, width)."""

    compute: Callable[[int, int], int]
    fields: tuple[tuple[int, int], ...]
    shift: int = 0
    size: int = 4
    through_got: bool = False

    def apply(self, memory: bytearray | memoryview, offset: int, target: int, place: int) -> bool:
        """Patch the memory, unless the target is out of the instruction's reach."""
        number = self.compute(target, place) >> self.shift
        bits = sum(width for _, width in self.fields)
        if self.compute in (_relative, _page) and bits < 64 and number >> (bits - 1) not in (0, -1):
            return False
        word = int.from_bytes(memory[offset : offset + self.size], "little")
        for lsb, width in self.fields:
            mask = (1 << width) - 1
            word = word & ~(mask << lsb) | (number & mask) << lsb
            number >>= width
        memory[offset : offset + self.size] = word.to_bytes(self.size, "little")
        return True


_ADR, _IMM12, _IMM16, _IMM19 = ((29, 2), (5, 19)), ((10, 12),), ((5, 16),), ((5, 19),)

POINTER = Rule(_absolute, ((0, 64),), size=8)

# Pointers that a loader would sign. Here they stay plain.
UNKNOWN_TO_LIEF = {0x244: "AUTH_ABS64", 0x411: "AUTH_RELATIVE"}

RULES = {
    **dict.fromkeys(("ABS64", "GLOB_DAT", "JUMP_SLOT", "RELATIVE", *UNKNOWN_TO_LIEF.values()), POINTER),
    **{f"ABS{bits}": Rule(_absolute, ((0, bits),), size=bits // 8) for bits in (16, 32)},
    **{f"PREL{bits}": Rule(_relative, ((0, bits),), size=bits // 8) for bits in (16, 32, 64)},
    **dict.fromkeys(("CALL26", "JUMP26"), Rule(_relative, ((0, 26),), 2)),
    **dict.fromkeys(("CONDBR19", "LD_PREL_LO19"), Rule(_relative, _IMM19, 2)),
    "TSTBR14": Rule(_relative, ((5, 14),), 2),
    "ADR_PREL_LO21": Rule(_relative, _ADR),
    **dict.fromkeys(("ADR_PREL_PG_HI21", "ADR_PREL_PG_HI21_NC"), Rule(_page, _ADR, 12)),
    "ADD_ABS_LO12_NC": Rule(_within_page, _IMM12),
    **{f"LDST{8 << shift}_ABS_LO12_NC": Rule(_within_page, _IMM12, shift) for shift in range(5)},
    **{f"MOVW_UABS_G{n}{check}": Rule(_absolute, _IMM16, 16 * n) for n in range(4) for check in ("", "_NC")},
    "ADR_GOT_PAGE": Rule(_page, _ADR, 12, through_got=True),
    "LD64_GOT_LO12_NC": Rule(_within_page, _IMM12, 3, through_got=True),
}
