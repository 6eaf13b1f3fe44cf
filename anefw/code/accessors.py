"""Functions that stand for an access to a register, as people declare them.

read32(arg0->0x10 + arg1)                 returns the register at an offset from the pointer in a structure
write16(0x23b000000 + 4 * arg0, arg1)     writes the second argument to one of an array
update32(*0x4000 + arg0, arg1, arg2)      replaces the bits of the mask `arg1` by those of `arg2`
"""

import re
from typing import Literal, NamedTuple, cast

from anefw.code.convention import ARGUMENT_REGISTERS
from anefw.code.paths import PointerPath
from anefw.text import parse_integer

Operation = Literal["read", "write", "set", "clear", "update"]

_OPERANDS: dict[str, tuple[str, ...]] = {
    "read": ("address",),
    "write": ("address", "value"),
    "set": ("address", "bits"),
    "clear": ("address", "bits"),
    "update": ("address", "mask", "value"),
}
_CALL = re.compile(rf"({'|'.join(_OPERANDS)})(8|16|32|64)\((.*)\);?")
_NUMBER = r"\d\w*"
_PATH = re.compile(rf"(?:arg(?P<argument>\d)|\*(?P<global>{_NUMBER}))(?P<steps>(?:->{_NUMBER})*)")
_SCALED = re.compile(rf"(?:(?P<before>{_NUMBER})\*)?(?P<path>.+?)(?:\*(?P<after>{_NUMBER}))?")


class Sum(NamedTuple):
    """A constant, plus a multiple of each of some values."""

    terms: tuple[tuple[PointerPath, int], ...]
    constant: int


class Accessor(NamedTuple):
    operation: Operation
    width: int
    """In bytes."""
    address: Sum
    operands: tuple[Sum, ...]
    """Those after the address: the value, the bits, or the mask and the value."""


def parse_accessor(text: str) -> Accessor:
    """Raise `ValueError` with a message for people."""
    call = _CALL.fullmatch("".join(text.lower().split()))
    if not call:
        raise ValueError(
            f"{text!r} is no accessor; write one such as read32(arg0->0x10 + arg1) or write32(arg0 + arg1, arg2)"
        )
    operation, bits, inside = call.groups()
    operands = inside.split(",")
    if len(operands) != len(_OPERANDS[operation]):
        raise ValueError(f"write it as {operation}{bits}({', '.join(_OPERANDS[operation])})")
    address, *others = map(_sum, operands)
    return Accessor(cast(Operation, operation), int(bits) // 8, address, tuple(others))


def _sum(text: str) -> Sum:
    terms = []
    constant = 0
    for part in text.split("+"):
        if re.fullmatch(_NUMBER, part):
            constant += _number(part)
            continue
        scaled = _SCALED.fullmatch(part)
        path = scaled and _PATH.fullmatch(scaled["path"])
        if not scaled or not path:
            raise ValueError(f"{part!r} is not a number, or a value such as arg1, 4 * arg1, arg0->0x10 or *0x4000")
        terms.append((_path(path), _number(scaled["before"] or "1") * _number(scaled["after"] or "1")))
    return Sum(tuple(terms), constant)


def _path(match: re.Match[str]) -> PointerPath:
    if match["global"]:
        path = PointerPath.address(_number(match["global"])).field(0)
    elif int(match["argument"]) in ARGUMENT_REGISTERS:
        path = PointerPath.register(int(match["argument"]))
    else:
        raise ValueError(f"arguments are arg0 to arg{len(ARGUMENT_REGISTERS) - 1}")
    for step in match["steps"].split("->")[1:]:
        path = path.field(_number(step))
    return path


def _number(text: str) -> int:
    if (number := parse_integer(text)) >= 1 << 64:
        raise ValueError(f"{text} does not fit 64 bits")
    return number
