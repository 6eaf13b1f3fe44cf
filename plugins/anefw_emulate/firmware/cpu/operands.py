"""The address that an instruction is about to load from."""

from anefw.arm64 import SP
from anefw.isa import signed
from anefw_emulate.firmware.cpu.core import MASK, Cpu


def load_address(cpu: Cpu, pc: int) -> int:
    """A virtual one. For a pair, it is that of the first."""
    instruction = cpu.instruction(pc)
    if literal := instruction.literal(pc):
        return literal.start
    base = cpu["sp" if instruction.rn == SP else f"x{instruction.rn}"]
    operand = instruction.form.partition("[")[2]
    if operand.startswith("x]"):  # Any offset after the bracket is added afterwards.
        return base
    if operand.startswith("x, #"):
        return (base + instruction.immediate) & MASK
    index = 0 if instruction.rm == SP else cpu[f"x{instruction.rm}"]
    if "sxtw" in operand:
        index = signed(index % (1 << 32), 32)
    elif "uxtw" in operand:
        index %= 1 << 32
    return (base + (index << instruction.immediate)) & MASK
