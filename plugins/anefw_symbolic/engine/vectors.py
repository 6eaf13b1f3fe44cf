"""Constants that pass through a vector register on their way to the stack.

    ldr d0, [x8, #0x10]      two 32-bit fields of a structure, from a pool of constants
    str d0, [sp, #8]

The engine keeps no vector registers, so this follows only such copies, within one block.
"""

import re

from anefw import CodeImage
from anefw.arm64 import Instruction
from anefw_symbolic.engine.state import State, stack_offset

_SIZES = {"s": 4, "d": 8, "q": 16}
_TRANSFER = re.compile(r"(?P<kind>ld|st)(?:u?r|p) (?P<size>[sdq]), (?P<second>[sdq], )?\[\w+(?P<offset>, #)?\]")
_WORD = 8


def copy_constant(image: CodeImage, vectors: dict[int, int], state: State, site: int, instruction: Instruction) -> None:
    """Call it after the stepper has run a vector instruction. `vectors` holds the constants, by register."""
    transfer, base = _TRANSFER.fullmatch(instruction.form), state.registers[instruction.rn]
    offset = instruction.immediate if transfer and transfer["offset"] else 0
    registers = (instruction.rd, instruction.rt2) if transfer and transfer["second"] else (instruction.rd,)
    size = _SIZES[transfer["size"]] if transfer else 0
    if transfer and transfer["kind"] == "st" and (start := stack_offset(base)) is not None:
        for position, register in enumerate(registers):
            for part in range(0, size if register in vectors else 0, _WORD):
                width = min(size, _WORD)
                state.store(
                    start + offset + size * position + part, width, (vectors[register] >> 8 * part) % (1 << 8 * width)
                )
    elif not instruction.mnemonic.startswith("st"):
        pool = instruction.literal(site)
        address = pool.start if pool else base + offset if transfer and isinstance(base, int) else None
        section = None if address is None else image.section_at(address)
        if instruction.mnemonic.startswith("ld") and instruction.mnemonic not in ("ldr", "ldur"):
            vectors.clear()  # It may load several.
        vectors.pop(instruction.rd, None)
        if instruction.mnemonic == "movi" and re.search(r"#0+$", instruction.operands):
            vectors[instruction.rd] = 0
        elif address is not None and section and not section.writable:
            vectors[instruction.rd] = image.read_integer(address, len(pool) if pool else size) or 0
