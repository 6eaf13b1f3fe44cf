"""The linker's stubs, through which code calls what another image supplies."""

from dataclasses import replace

from anefw import CodeImage
from anefw.arm64 import decode_all

STUB_SIZE = 12
"""The bytes that work out the target."""


def stub_target(image: CodeImage, address: int) -> int | None:
    """`adrp`, then `ldr`, `add` or both: the first load gives the target, and with none the sum does."""
    value = None
    for index, instruction in enumerate(decode_all(image.read(address, STUB_SIZE) or b"")):
        if (page := instruction.named_address(address + 4 * index)) is not None:
            value = page
        elif pool := instruction.literal(address + 4 * index):
            return image.read_integer(pool.start, 8)
        elif value is not None and instruction.form == "add x, x, #":
            value += instruction.immediate
        elif value is not None and instruction.form in ("ldr x, [x]", "ldr x, [x, #]"):
            return image.read_integer(value + instruction.immediate, 8)
    return None if value is None else value % 2**64


def plt_stubs(image: CodeImage) -> dict[int, int]:
    """Those of ELF's procedure linkage table. Each starts at its `adrp`, or at a `bti` before that."""
    stubs = {}
    for section in image.sections:
        code = decode_all(section.data) if section.name == ".plt" else ()
        for index, instruction in enumerate(code):
            address = section.address + 4 * index
            if instruction.mnemonic == "adrp" and (target := stub_target(image, address)):
                has_landing_pad = index > 0 and code[index - 1].mnemonic == "bti"
                stubs[address - 4 if has_landing_pad else address] = target
    return stubs


def with_imports(image: CodeImage, names: dict[int, str]) -> CodeImage:
    stubs = {stub: names[target] for stub, target in image.stubs.items() if target in names}
    return replace(image, imports={**image.imports, **names, **stubs})
