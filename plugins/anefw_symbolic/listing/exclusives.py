"""Exclusive loads and stores, on which angr's decompiler gives up, as the plain ones that they amount to.

1:  ldxr  w1, [x6]            ldar  w1, [x6]
    sub   w4, w1, w2          sub   w4, w1, w2
    stlxr w5, w4, [x6]        stlr  w4, [x6]
    cbnz  w5, 1b              nop
"""

from anefw import CodeImage, Function
from anefw.arm64 import NOP, Instruction
from anefw_symbolic.instructions import read_code

_SINGLE_LOADS = ("ldxr", "ldaxr")
_SINGLE_STORES = ("stxr", "stlxr")
_AS_ORDERED = 1 << 23 | 31 << 16 | 1 << 15
"""The bits that make an `ldar` or `stlr` of either: not exclusive, no status register, and ordered."""
_JUMP = 0x14000000
_JUMP_DISTANCE = (1 << 26) - 1


def plain_words(image: CodeImage, function: Function) -> dict[int, int]:
    """The words to replace, by address."""
    words = {}
    status = None
    for index, instruction in enumerate(read_code(image, function.address, function.size)):
        address = function.address + 4 * index
        if instruction.mnemonic.startswith(_SINGLE_LOADS + _SINGLE_STORES):
            words[address] = instruction.word | _AS_ORDERED
        elif instruction.mnemonic in ("cbz", "cbnz") and instruction.rd == status:
            words[address] = _on_success(instruction)
        status = instruction.rm if instruction.mnemonic.startswith(_SINGLE_STORES) else None
    return words


def _on_success(branch: Instruction) -> int:
    """The store's status is then 0."""
    return NOP if branch.mnemonic == "cbnz" else _JUMP | branch.distance // 4 & _JUMP_DISTANCE
