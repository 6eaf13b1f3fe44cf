"""The instructions of an image."""

from collections.abc import Sequence

from anefw import CodeImage
from anefw.arm64 import Instruction, decode, decode_all

PAGE = 0x1000


def read_code(image: CodeImage, address: int, size: int) -> tuple[Instruction, ...]:
    return decode_all(image.read(address, size) or b"")


def instruction_at(image: CodeImage, address: int) -> Instruction:
    """Outside the image this is the word 0, which is invalid."""
    return decode(image.read_integer(address, 4) or 0)


def is_table_jump(code: Sequence[Instruction], index: int) -> bool:
    """Whether a `br` goes to a sum, as a switch does, rather than to a function pointer."""
    sums = (
        before for before in code[max(index - 3, 0) : index] if before.form.startswith(("add x, x, x", "add x, x, w"))
    )
    return any(before.rd == code[index].rn for before in sums)
