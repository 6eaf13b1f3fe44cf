"""Plain instructions to take in place of those that a lifter cannot decode.

ldraa x8, [x0, #16]   ->   ldr x8, [x0, #16]     pointers in a loaded image are never signed
"""

from anefw.arm64.instructions import NOP, Flow, decode

_LDAR, _LDR_UNSIGNED, _LDUR, _PRE_INDEX = 0x08DFFC00, 0xF9400000, 0xF8400000, 0xC00
_SIZE, _RN, _RN_AND_RT = 0xC0000000, 0x3E0, 0x3FF
_ATOMICS = (
    "ldadd",
    "ldclr",
    "ldeor",
    "ldset",
    "ldsm",
    "ldum",
    "stadd",
    "stclr",
    "steor",
    "stset",
    "stsm",
    "stum",
    "swp",
)


def plain_equivalent(word: int) -> int:
    """An instruction that leaves the same values in registers, as far as they can be known.

    A conditional branch keeps its condition and goes 8 bytes on, so that all branches on one condition are one word.
    """
    instruction = decode(word)
    name = instruction.mnemonic
    if instruction.flow is Flow.BRANCH:
        kept = 0xFFF8001F if name in ("tbz", "tbnz") else 0xFF00001F if name in ("cbz", "cbnz") else 0xFF00000F
        return word & kept | 2 << 5
    if name.startswith(("pac", "aut", "xpac")) and name != "pacga":
        return NOP
    if instruction.is_system and not instruction.reads_system_register:
        return NOP
    if name in ("ldraa", "ldrab"):
        offset, writes_back = instruction.immediate, instruction.operands.endswith("!")
        if offset >= 0 and not writes_back:
            return _LDR_UNSIGNED | offset // 8 << 10 | word & _RN_AND_RT
        if -256 <= offset < 256:
            return _LDUR | (offset & 0x1FF) << 12 | (_PRE_INDEX if writes_back else 0) | word & _RN_AND_RT
    if name.startswith(("ldapur", "stlur")):
        return word ^ 0x21000000  # ldur, stur
    if name.startswith((*_ATOMICS, "ldapr")):
        return _LDAR | word & (_SIZE | _RN_AND_RT)
    if name.startswith("cas") and not name.startswith("casp"):
        return _LDAR | word & (_SIZE | _RN) | instruction.rm
    return word
