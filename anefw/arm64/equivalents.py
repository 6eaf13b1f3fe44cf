"""Plain instructions to take in place of those that a lifter or an emulator cannot decode.

ldraa x8, [x0, #16]   ->   ldr x8, [x0, #16]     pointers in a loaded image are never signed
irg x1, sp            ->   mov x1, sp            and never tagged
"""

from anefw.arm64.instructions import NOP, UNPRIVILEGED_BIT, Flow, decode

_LDAR, _LDR_UNSIGNED, _LDUR, _PRE_INDEX = 0x08DFFC00, 0xF9400000, 0xF8400000, 0xC00
_RET, _ADD_IMMEDIATE, _SUB_IMMEDIATE, _ADD_EXTENDED, _ADD_SHIFTED = (
    0xD65F03C0,
    0x91000000,
    0xD1000000,
    0x8B206000,
    0x8B000000,
)
_BR, _BLR = 0xD61F0000, 0xD63F0000
_SUBTRACTS, _SETS_FLAGS, _RM = 1 << 30, 1 << 29, 0x1F0000
_SIZE, _RN, _RN_AND_RT = 0xC0000000, 0x3E0, 0x3FF
ATOMICS = (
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
"""How the mnemonics start of the instructions that read, change and write memory in one step."""
_PREFETCHES = ("prfm", "prfum", "prfb", "prfh", "prfw", "prfd")
_ORDERS_ALL, _TEMPORAL, _SIGNED_INDEX = 1 << 15, 1 << 24, 1 << 15
_LDP, _RT2 = 0x29400000, 0x7C00


def _condition_bits(mnemonic: str) -> int:
    """The bits of a conditional branch that say what it tests, as opposed to where it goes."""
    if mnemonic in ("tbz", "tbnz"):
        return 0xFFF8001F
    if mnemonic in ("cbz", "cbnz"):
        return 0xFF00001F
    return 0xFF00000F


def plain_equivalent(word: int) -> int:
    """An instruction that leaves the same values in registers, as far as they can be known.

    A conditional branch keeps its condition and goes 8 bytes on, so that all branches on one condition are one word.
    """
    instruction = decode(word)
    name = instruction.mnemonic
    if instruction.flow is Flow.BRANCH:
        return word & _condition_bits(name) | 2 << 5
    if instruction.is_system and not instruction.reads_system_register:
        return NOP
    if (unprotected := without_protection(word)) != word:
        return unprotected
    if name in ("ldraa", "ldrab"):
        offset = instruction.immediate
        writes_back = instruction.operands.endswith("!")
        if offset >= 0 and not writes_back:
            return _LDR_UNSIGNED | offset // 8 << 10 | word & _RN_AND_RT
        if -256 <= offset < 256:
            return _LDUR | (offset & 0x1FF) << 12 | (_PRE_INDEX if writes_back else 0) | word & _RN_AND_RT
    if name in _PREFETCHES:
        return NOP
    if name.startswith(("ldtr", "sttr")):
        return word & ~UNPRIVILEGED_BIT  # ldur, stur
    if name.startswith(("ldlar", "stllr")):
        return word | _ORDERS_ALL  # ldar, stlr
    if name in ("ldnp", "stnp"):
        return word | _TEMPORAL  # ldp, stp
    if name in ("ldxp", "ldaxp"):
        return _LDP | (word >> 30 & 1) << 31 | word & (_RT2 | _RN_AND_RT)
    if instruction.is_load_or_store and "sxtx" in instruction.operands:
        return word & ~_SIGNED_INDEX  # lsl, since an index of 64 bits has nothing to extend
    if name.startswith(("ldapur", "stlur")):
        return word ^ 0x21000000  # ldur, stur
    if name.startswith((*ATOMICS, "ldapr")):
        return _LDAR | word & (_SIZE | _RN_AND_RT)
    if name.startswith("cas") and not name.startswith("casp"):
        return _LDAR | word & (_SIZE | _RN) | instruction.rm
    return word


def without_authentication(word: int) -> int:
    """The word to give a lifter that follows control flow itself. Branches and system instructions stay."""
    instruction = decode(word)
    if instruction.flow in (Flow.INDIRECT_CALL, Flow.INDIRECT_JUMP):
        return (_BLR if instruction.flow is Flow.INDIRECT_CALL else _BR) | word & _RN
    if instruction.flow is Flow.BRANCH or instruction.mnemonic.startswith((*ATOMICS, "cas")):
        return word
    return without_protection(word) if instruction.is_system else plain_equivalent(word)


def without_protection(word: int) -> int:
    """What an instruction that signs, tags or checks a pointer does while those features are off."""
    instruction = decode(word)
    name = instruction.mnemonic
    if name.startswith(("pac", "aut", "xpac")) and name != "pacga":
        return NOP
    if name.startswith(("retaa", "retab")):
        return _RET
    if name in ("addpt", "subpt"):
        shift = word >> 10 & 7
        # Only the extended form takes the stack pointer, and only the shifted one a shift above 4.
        return (_ADD_EXTENDED if shift <= 4 else _ADD_SHIFTED) | word & (_SUBTRACTS | _RM | _RN_AND_RT) | shift << 10
    if name in ("maddpt", "msubpt"):
        return word & ~0x00600000  # madd, msub
    if name in ("subp", "subps", "cmpp"):
        return _ADD_EXTENDED | _SUBTRACTS | word & (_SETS_FLAGS | _RM | _RN_AND_RT)
    if name == "irg":
        return _add(instruction.rd, instruction.rn, 0)
    if name in ("addg", "subg"):
        return _add(instruction.rd, instruction.rn, instruction.immediate * (1 if name == "addg" else -1))
    if name == "gmi":
        return 0xB2400000 | instruction.rm << 5 | instruction.rd  # orr with 1, the bit of tag 0
    if name in ("stg", "st2g", "ldg"):
        writes_back = not instruction.operands.endswith("]")
        return _add(instruction.rn, instruction.rn, instruction.immediate) if writes_back else NOP
    if name == "stgp" and (word >> 20 & 3) in (0, 3):  # Its offset counts 16 bytes, and must fit in eights.
        return 0xA8000000 | word & 0x01807FFF | (word >> 15 << 1 & 0x7F) << 15  # stp
    if name == "stzg" and -512 <= instruction.immediate < 512:
        mode = word >> 10 & 3
        return 0xA8007C1F | mode << 23 | word & _RN | (instruction.immediate // 8 & 0x7F) << 15  # stp xzr, xzr
    return word


def _add(result: int, source: int, amount: int) -> int:
    size = abs(amount) << 10 if abs(amount) < 4096 else 1 << 22 | abs(amount) >> 12 << 10
    return (_SUB_IMMEDIATE if amount < 0 else _ADD_IMMEDIATE) | size | source << 5 | result
