"""The format string of a call to something like `printf`, and the arguments that it asks for."""

import re
from typing import NamedTuple

from anefw import CodeImage
from anefw.code import ARGUMENT_REGISTERS
from anefw_symbolic.listing.recovery.evidence import VECTOR_ARGUMENTS, Evidence
from anefw_symbolic.listing.recovery.routine import Step
from anefw_symbolic.strings import string_at

_CONVERSION = re.compile(r"%(?:%|[-+ #0']*(\*|\d*)(?:\.(\*|\d*))?(?:hh|h|ll|l|j|z|t|q|L)?([a-zA-Z]))")
_FLOAT_LETTERS = "aAeEfFgG"


class Format(NamedTuple):
    register: int
    general: int
    """How many general registers the whole call takes."""
    vectors: int


def is_apples(image: CodeImage) -> bool:
    """Apple passes all variable arguments on the stack. Others use it only once the registers are full."""
    return image.format == "macho"


def format_in(image: CodeImage, call: Step, register: int) -> Format | None:
    """What a call takes if this register holds its format. None if it holds no known string."""
    text = _text_in(image, call, register)
    if text is None:
        return None
    kinds = [] if is_apples(image) else _conversions(text)
    floats = sum(kind in _FLOAT_LETTERS for kind in kinds)
    general = register + 1 + len(kinds) - floats
    return Format(register, min(general, len(ARGUMENT_REGISTERS)), min(floats, len(VECTOR_ARGUMENTS)))


def evident_format(image: CodeImage, evidence: Evidence, call: Step) -> Format | None:
    """A string is a format if it asks for arguments, and the call may have them all."""
    for register in ARGUMENT_REGISTERS:
        if _conversions(_text_in(image, call, register) or "") and (found := format_in(image, call, register)):
            general, vectors = (evidence.counts(call, bank).possible for bank in (ARGUMENT_REGISTERS, VECTOR_ARGUMENTS))
            if found.general <= general and found.vectors <= vectors:
                return found
    return None


def floats_in(image: CodeImage, call: Step, found: Format) -> tuple[bool, ...]:
    """For each argument of the call, whether it is a float. Only the format says how the two banks interleave."""
    kinds = _conversions(_text_in(image, call, found.register) or "")
    return (*[False] * (found.register + 1), *(kind in _FLOAT_LETTERS for kind in kinds))


def _text_in(image: CodeImage, call: Step, register: int) -> str | None:
    address = call.known[register].address if register in call.known else None
    return None if address is None else string_at(image, address)


def _conversions(text: str) -> str:
    """A letter for each argument, or a star for one that is a width. `%m` takes none."""
    parts = (width + precision + letter for width, precision, letter in _CONVERSION.findall(text))
    return re.sub(r"[\dm]", "", "".join(parts))
