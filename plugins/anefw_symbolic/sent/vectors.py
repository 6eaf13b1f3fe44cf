"""Fields that pass through a vector register on their way to a message.

    ldr d0, [x8, #0x10]      the size and the id, from a pool of constants
    str d0, [x0]

The stepper keeps no vector registers, so they are kept as a part of memory, and these moves are copies.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from anefw.arm64 import SP, Instruction
from anefw_symbolic.engine.lifter import effects
from anefw_symbolic.engine.terms import Value, mask, term
from anefw_symbolic.sent.memory import UNKNOWN, BufferAddress, BufferMemory

_SIZES = {"b": 1, "h": 2, "s": 4, "d": 8, "q": 16}
_REGISTERS = term("unknown", info="vector registers")
_COUNT = 32
_MOVE = re.compile(r"(?P<kind>ld|st)(?:u?r|n?p) (?P<size>[bhsdq]), (?P<second>[sdq], )?.*")
_SPLAT = re.compile(r"movi (?:d|v\.\d+(?P<lane>[bhsd])), #(?:, lsl #)?")
_FROM_GENERAL = re.compile(r"fmov (?P<size>[sd]), [wx]")
_INSERT = re.compile(r"(?:mov|ins) v\.(?P<lane>[bhsd])\[(?P<index>\d+)\], [wx]")
_LONGEST_LIST = 4


def _register(number: int) -> BufferAddress:
    return BufferAddress(_REGISTERS, number % _COUNT * _SIZES["q"])


class VectorMove(NamedTuple):
    """A load or store of one or two whole registers."""

    size: int
    parts: list[tuple[BufferAddress, BufferAddress]]
    """The source and the target of each."""

    @classmethod
    def of(cls, instruction: Instruction, site: int, registers: list[Value]) -> VectorMove | None:
        """Call it before the instruction runs, which may move its base on."""
        if not (move := _MOVE.fullmatch(instruction.form)):
            return None
        if pool := instruction.literal(site):
            start = BufferAddress.of(pool.start)
        elif does := effects(instruction.word):
            address = does.loads[0][0] if does.loads else does.stores[0][0]
            start = BufferAddress.of(address([*registers, UNKNOWN]))
        else:
            return None
        size = _SIZES[move["size"]]
        numbers = (instruction.rd, instruction.rt2) if move["second"] else (instruction.rd,)
        loads = [(start.plus(size * index), _register(number)) for index, number in enumerate(numbers)]
        return cls(size, loads if move["kind"] == "ld" else [(register, place) for place, register in loads])


def set_vector(memory: BufferMemory, instruction: Instruction, registers: list[Value]) -> None:
    """Apply a vector instruction that is no `VectorMove`. What it computes is mostly unknown."""
    target = _register(instruction.rd)
    source = 0 if instruction.rn == SP else registers[instruction.rn]
    if splat := _SPLAT.fullmatch(instruction.form):
        lane = _SIZES[splat["lane"] or "d"]
        # capstone prints the zero of a 64-bit lane as #0000000000000000, which is no number to Python.
        value = 0 if re.search(r", #0+$", instruction.operands) else instruction.immediate & mask(8 * lane)
        for offset in range(0, _SIZES["q"], lane):
            memory.write(target.plus(offset), lane, value)
    elif move := _FROM_GENERAL.fullmatch(instruction.form):
        memory.write(target, _SIZES["q"], 0)
        memory.write(target, _SIZES[move["size"]], source)
    elif insert := _INSERT.fullmatch(instruction.form):
        lane = _SIZES[insert["lane"]]
        memory.write(target.plus(lane * int(insert["index"])), lane, source)
    elif not instruction.mnemonic.startswith("st") and not instruction.outputs:
        for index in range(_LONGEST_LIST if instruction.is_load_or_store else 1):
            memory.write(_register(instruction.rd + index), _SIZES["q"], UNKNOWN)
