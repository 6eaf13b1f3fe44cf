"""The `mrs` and `msr` instructions of a function, with the public names of their registers."""

from collections.abc import Iterator

from anefw import CodeImage, Function
from anefw.arm64 import Instruction
from anefw_symbolic.instructions import read_code
from anefw_symbolic.inventory.findings import SystemRegisterUse


def system_register_uses(image: CodeImage, function: Function) -> Iterator[SystemRegisterUse]:
    for index, instruction in enumerate(read_code(image, function.address, function.size)):
        if instruction.mnemonic in ("mrs", "msr"):
            register = instruction.system_register
            name, source = register.apple_name or _architectural_name(instruction) or (None, None)
            yield SystemRegisterUse(
                function=function.name,
                address=function.address + 4 * index,
                direction="read" if instruction.reads_system_register else "write",
                encoding=str(register),
                name=name,
                implementation_defined=register.is_implementation_defined,
                name_source=source,
            )


def _architectural_name(instruction: Instruction) -> tuple[str, str] | None:
    name = instruction.operands.split(", ")[-1 if instruction.reads_system_register else 0].upper()
    is_numbered = name[1:2].isdigit() or instruction.system_register.is_implementation_defined
    return None if is_numbered else (name, "Arm architecture")
