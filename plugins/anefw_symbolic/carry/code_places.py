"""Where functions, instructions and data lie in the new version."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from anefw import RAW_IMAGE_MARGIN, Function
from anefw.arm64 import Instruction
from anefw.code import NoteKey
from anefw_symbolic.carry.alignment import aligned, has_same_forms
from anefw_symbolic.carry.places import NoPlace, Placed, elected, grouped
from anefw_symbolic.carry.version import ImageVersion
from anefw_symbolic.diff.matching import explained_matches
from anefw_symbolic.diff.traits import FRAME_REGISTERS
from anefw_symbolic.index.findings import Xref
from anefw_symbolic.instructions import instruction_at, read_code

_GLOBAL = re.compile(r"([(+,*]\s*\*\s*)(\d\w*)")
_FIELD = re.compile(r"(->\s*)(\d\w*)")


class CodePlaces:
    def __init__(self, old: ImageVersion, new: ImageVersion) -> None:
        self._old, self._new = old, new
        self._explained = explained_matches(old.side, new.side)
        self.matches = {address: match.address for address, match in self._explained.items()}
        self._starts = sorted(old.side.functions)
        self._matched_starts = sorted(self.matches)
        self._alignments: dict[int, dict[int, int]] = {}

    def function(self, address: int, *, is_accepted: bool = False) -> Placed:
        """One that only the user knows of is not among the new version's functions, so its code is looked for."""
        if name := self._old.image.imports.get(address):
            if name not in self._imports:
                raise NoPlace("the new version does not import it")
            return Placed(NoteKey("function", self._imports[name]), "its name")
        if match := self._explained.get(address):
            return Placed(NoteKey("function", match.address), match.basis)
        function = self._old.side.functions.get(address)
        if function is None:
            raise NoPlace("no function starts there in the old version")
        if is_accepted:
            for start in self._beside_matches(function):
                if self.has_same_code(address, start, function.size):
                    return Placed(NoteKey("function", start), "its code and its neighbours")
        raise NoPlace("no function is clearly its counterpart")

    def has_same_code(self, old: int, new: int, size: int) -> bool:
        section = self._new.image.section_at(new)
        if section is None or not section.executable:
            return False
        return has_same_forms(read_code(self._old.image, old, size), read_code(self._new.image, new, size))

    def instruction(self, address: int) -> Placed:
        if self._holder(address) not in self.matches:
            raise NoPlace("it is in no function that has a counterpart")
        if (counterpart := self.instruction_address(address)) is None:
            raise NoPlace("its function has changed there")
        return Placed(NoteKey("instruction", counterpart), "its place in its function")

    def instruction_address(self, address: int) -> int | None:
        holder = self._holder(address)
        return self._alignment(holder).get(address) if holder is not None and holder in self.matches else None

    def data(self, address: int, size: int | None = None) -> Placed:
        """Each reference to it, or into it, says where it starts in the new version."""
        own = [name for name in self._old_symbols.get(address, ()) if len(self._new_symbols.get(name, ())) == 1]
        if own:
            return Placed(NoteKey("data", self._new_symbols[own[0]][0]), "its symbol")
        votes = Counter(self._start_by_pointers(address, size or 1))
        basis = "the functions that it points to"
        if not votes:
            votes = Counter(self._starts_by_code(address, size or 1))
            basis = "the code that refers to it"
        if not votes:
            raise NoPlace("no code that has a counterpart refers to it")
        start = elected({address: votes}).get(address)
        if start is None or not self._may_start_at(address, start):
            raise NoPlace("the references to it disagree")
        return Placed(NoteKey("data", start), basis)

    def accessor(self, address: int, text: str) -> str:
        """A function's declaration as an accessor, with the new version's globals and offsets in structures."""

        def moved_global(match: re.Match[str]) -> str:
            return f"{match[1]}{self.data(_number(match[2])).key.address:#x}"

        def moved_field(match: re.Match[str]) -> str:
            offset = self._field(address, _number(match[2]))
            return match[0] if offset == _number(match[2]) else f"{match[1]}{offset:#x}"

        return _FIELD.sub(moved_field, _GLOBAL.sub(moved_global, text))

    def _field(self, function: int, offset: int) -> int:
        """Where the function's counterpart loads what it loads from an offset. An import's offsets stay."""
        if function not in self.matches or function in self._old.image.imports:
            return offset
        code = read_code(self._old.image, function, self._old.side.functions[function].size)
        loads = [function + 4 * index for index, instruction in enumerate(code) if _loads_field(instruction, offset)]
        counterparts = filter(None, map(self.instruction_address, loads))
        offsets = {instruction_at(self._new.image, address).immediate for address in counterparts}
        if loads and len(offsets) != 1:
            raise NoPlace(f"it is not clear where the pointer at {offset:#x} is now")
        return offsets.pop() if loads else offset

    def _beside_matches(self, function: Function) -> Iterator[int]:
        """As far from the matches before and after it as it was."""
        position = bisect_left(self._matched_starts, function.address)
        for neighbour in self._matched_starts[max(position - 1, 0) : position + 1]:
            yield function.address + self.matches[neighbour] - neighbour

    def _holder(self, address: int) -> int | None:
        position = bisect_right(self._starts, address)
        function = self._old.side.functions[self._starts[position - 1]] if position else None
        return function.address if function and address < function.address + function.size else None

    def _alignment(self, start: int) -> dict[int, int]:
        if start not in self._alignments:
            old, new = self._old.side.functions[start], self._new.side.functions[self.matches[start]]
            code = read_code(self._old.image, old.address, old.size), read_code(self._new.image, new.address, new.size)
            self._alignments[start] = {old.address + 4 * a: new.address + 4 * b for a, b in aligned(*code).items()}
        return self._alignments[start]

    def _may_start_at(self, old: int, new: int) -> bool:
        """A reference into a structure whose layout has changed gives a start that nothing refers to."""
        if _last_reference(self._old, old) == old and _last_reference(self._new, new) != new:
            return False
        before, after = self._old.image.section_at(old), self._new.image.section_at(new)
        if before is None:  # A raw image does not store its bss.
            return after is None and 0 <= new - self._new.image.sections[0].end < RAW_IMAGE_MARGIN
        return after is not None and before.executable == after.executable

    def _starts_by_code(self, start: int, size: int) -> Iterator[int]:
        first = bisect_left(self._references, (start,))
        for target, instruction, kind, text in self._references[first : bisect_left(self._references, (start + size,))]:
            counterpart = self._new_references.get((self.instruction_address(instruction), kind))
            if counterpart and (counterpart.text or "") == text:
                yield counterpart.target - (target - start)

    def _start_by_pointers(self, start: int, size: int) -> Iterator[int]:
        """By the first function that one slot alone points to. A table may have gained entries before that one."""
        slots = self._old_slots
        for slot in slots[bisect_left(slots, start) : bisect_left(slots, start + size)]:
            holders = self._new_slots.get(self.matches.get(self._old.image.pointers[slot]), ())
            if len(holders) != 1:
                continue
            if _last_reference(self._old, slot) == start:
                yield _last_reference(self._new, holders[0])
            elif _last_reference(self._old, start) != start:
                yield holders[0] - (slot - start)
            return

    @cached_property
    def _references(self) -> list[tuple[int, int, str, str]]:
        return sorted((one.target, one.address, one.kind, one.text or "") for one in self._old.xrefs if one.function)

    @cached_property
    def _new_references(self) -> dict[tuple[int | None, str], Xref]:
        return {(xref.address, xref.kind): xref for xref in self._new.xrefs if xref.function}

    @cached_property
    def _old_slots(self) -> list[int]:
        return sorted(self._old.image.pointers)

    @cached_property
    def _new_slots(self) -> dict[int | None, list[int]]:
        return grouped((target, slot) for slot, target in self._new.image.pointers.items())

    @cached_property
    def _old_symbols(self) -> dict[int, list[str]]:
        return grouped((symbol.address, symbol.name) for symbol in self._old.image.symbols)

    @cached_property
    def _new_symbols(self) -> dict[str, list[int]]:
        return grouped((symbol.name, symbol.address) for symbol in self._new.image.symbols)

    @cached_property
    def _imports(self) -> dict[str, int]:
        return {name: address for address, name in self._new.image.imports.items()}


def _loads_field(load: Instruction, offset: int) -> bool:
    return load.form in ("ldr x, [x]", "ldr x, [x, #]") and load.immediate == offset and load.rn not in FRAME_REGISTERS


def _last_reference(version: ImageVersion, address: int) -> int:
    """The nearest address up to this one that something refers to, or 0."""
    position = bisect_right(version.side.referenced, address)
    return version.side.referenced[position - 1] if position else 0


def _number(text: str) -> int:
    return int(text) if text.isdigit() else int(text, 0)
