"""Instructions to lift in place of those that VEX cannot decode, and of branches, whatever their target."""

from anefw.isa import signed
from anefw_symbolic.arm64 import NOP

_LDAR, _LDR_UNSIGNED, _LDUR = 0x08DFFC00, 0xF9400000, 0xF8400000
_SIZE, _BASE, _BASE_AND_TARGET = 0xC0000000, 0x3E0, 0x3FF


def plain_equivalent(word: int) -> int:
    """An instruction that leaves the same values in registers, as far as they can be known."""
    if word & 0xFF000000 == 0x54000000:  # b.cond
        return word & 0xFF00000F | 2 << 5
    if word & 0x7E000000 == 0x34000000:  # cbz
        return word & 0xFF00001F | 2 << 5
    if word & 0x7E000000 == 0x36000000:  # tbz
        return word & 0xFFF8001F | 2 << 5
    if word & 0xFFFF8000 == 0xDAC10000:  # pacia, autda, xpaci: pointers here are never signed
        return NOP
    if word & 0xFFE00000 == 0xD5000000:  # hints, barriers, cache maintenance, writes to system registers
        return NOP
    if word & 0xFF200400 == 0xF8200400:  # ldraa, ldrab
        offset = 8 * signed(word >> 13 & 0x200 | word >> 12 & 0x1FF, 10)
        writes_back = word >> 11 & 1
        if offset >= 0 and not writes_back:
            return _LDR_UNSIGNED | offset // 8 << 10 | word & _BASE_AND_TARGET
        if -256 <= offset < 256:
            return _LDUR | (offset & 0x1FF) << 12 | writes_back * 0xC00 | word & _BASE_AND_TARGET
    if word & 0x3F200C00 == 0x19000000:  # ldapur, stlur
        return word ^ 0x21000000
    if word & 0x3F200C00 == 0x38200000:  # ldadd, swp, ldapr
        return _LDAR | word & (_SIZE | _BASE_AND_TARGET)
    if word & 0x3FA07C00 == 0x08A07C00:  # cas
        return _LDAR | word & (_SIZE | _BASE) | word >> 16 & 31
    return word
