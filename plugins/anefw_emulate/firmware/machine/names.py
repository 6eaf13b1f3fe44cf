"""Read the values in a machine file or a flag: `0x10`, `buffer+8`, `a_symbol`, `arg0->0x10`, `ioremap()`, `*0x4000`."""

import difflib
import re
from collections.abc import Mapping

from anefw.code import CodeNames, PointerPath
from anefw_emulate.firmware.cpu.core import MASK
from anefw_emulate.firmware.machine.file import mistake
from anefw_emulate.firmware.machine.memory import AddressSpace

_NUMBER = r"[+-]?\s*(?:0x[0-9a-f][0-9a-f_]{0,39}|0b[01][01_]{0,79}|0|[1-9][0-9_]{0,39})"
_ARGUMENT = re.compile(r"arg([0-7])")
_RESULT = re.compile(r"(\w+)\(\)(?:#(\d{1,9}))?")
_SUM = re.compile(rf"(.+?)\s*(?=[+-])({_NUMBER})", re.IGNORECASE)


def number(text: str) -> int | None:
    if not re.fullmatch(_NUMBER, text := text.strip(), re.IGNORECASE):
        return None
    return int(re.sub(r"[\s_]", "", text), 0)


class Names:
    def __init__(self, known: Mapping[str, tuple[int, ...]], code: CodeNames, memory: AddressSpace) -> None:
        self.known = dict(known)
        self._code = code
        self._memory = memory

    def values(self, text: str) -> tuple[int, ...]:
        return self.known.get(text) or (self.value(text),)

    def value(self, text: str) -> int:
        """A path gives the pointer that is kept at its end."""
        value = self._evaluate(text, text.strip())
        if not -(1 << 63) <= value <= MASK:
            raise mistake(text, f"{text} does not fit 64 bits")
        return value

    def address(self, text: str) -> int:
        return self.value(text) & MASK

    def place(self, text: str) -> int:
        """A path gives the address of its end."""
        return self._place(text, text.strip()) & MASK

    def _place(self, whole: str, text: str) -> int:
        pointer, arrow, offset = text.rpartition("->")
        if not arrow:
            return self._evaluate(whole, text.removeprefix("*"))
        if (distance := number(offset)) is None or text.count("->") > 64:
            raise mistake(whole, f"write a path like arg0->0x10->0x8, not {whole!r}")
        return self._evaluate(whole, pointer.strip()) + distance

    def _evaluate(self, whole: str, text: str) -> int:
        if (plain := number(text)) is not None:
            return plain
        if len(self.known.get(text, ())) == 1:
            return self.known[text][0]
        if text not in self.known and (symbol := self._code.address(text)) is not None:
            return symbol
        if "->" in text or text.startswith("*"):
            return self._memory.pointer_at(self._place(whole, text) & MASK)
        if argument := _ARGUMENT.fullmatch(text):
            return self._memory.pointer(PointerPath.register(int(argument[1])))
        if result := _RESULT.fullmatch(text):
            return self._memory.pointer(PointerPath.result(result[1], ordinal=int(result[2] or 1)))
        if (parts := _SUM.fullmatch(text)) and not _SUM.fullmatch(parts[1]):
            return self._evaluate(whole, parts[1]) + (number(parts[2]) or 0)
        if text in self.known:
            raise mistake(whole, f"{text} is several numbers, and only a buffer can hold it")
        nearest = next(iter(difflib.get_close_matches(text, self.known, n=1)), None) or self._code.nearest(text)
        advice = f"; did you mean {nearest!r}?" if nearest else ""
        raise mistake(whole, f"{text!r} is no number, buffer or symbol{advice}")
