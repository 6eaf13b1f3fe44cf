"""Find functions in one sweep: from symbols, calls, tail calls, pointers, prologues and the gaps between."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from anefw import CodeImage, Function, FunctionSource, Section, Symbol, demangled
from anefw.arm64 import CALLS, CONTINUES, NOP, Flow, flow_changes
from anefw_symbolic.functions.edges import mended
from anefw_symbolic.functions.entries import could_be_entry, opens_frame
from anefw_symbolic.functions.vectors import vector_entries
from anefw_symbolic.instructions import is_table_jump, read_code, runs_as_code
from anefw_symbolic.linux import replacement_addresses

_ADDRESS_PAIR_REACH = 8


def find_functions(image: CodeImage) -> list[Function]:
    sweeps = [_Sweep(image, section) for section in image.sections if section.executable]
    references = [reference for sweep in sweeps for reference in sweep.references()]
    references += [(target, "pointer") for target in image.pointers.values()]
    return mended(image, [function for sweep in sweeps for function in sweep.functions(references)])


class _Sweep:
    """One section. Positions in it are word indices."""

    def __init__(self, image: CodeImage, section: Section) -> None:
        self._image, self._section = image, section
        self._code = read_code(image, section.address, len(section.data))
        self._changes = flow_changes(self._code)
        self._is_code = runs_as_code(image, section.address, self._code)
        self._symbols: dict[int, Symbol] = {}
        for symbol in image.symbols:
            if symbol.kind == "function" and (index := self._index(symbol.address)) is not None:
                self._symbols.setdefault(index, symbol)
        self._starts: dict[int, FunctionSource] = dict.fromkeys(self._symbols, "symbol")
        if image.entry is not None and (index := self._index(image.entry)) is not None:
            self._starts.setdefault(index, "entry")
        for start in image.function_starts:
            # Apple's linker lists jump tables too.
            if (index := self._index(start)) is not None and self._code[index].flow is not Flow.INVALID:
                self._starts.setdefault(index, "table")
        for address, note in image.notes.by_address("function").items():
            if note.verdict == "accept" and (index := self._index(address)) is not None:
                self._starts.setdefault(index, "notes")
        self._pointed_to: set[int] = set()
        self._dead_ends: set[int | None] = set()
        """The callees that some function ends with: they may never return."""
        self._not_code = {self._index(address) for address in replacement_addresses(image)}

    def references(self) -> Iterator[tuple[int, FunctionSource]]:
        """The addresses that this code calls or takes."""
        start = self._section.address
        callees = {4 * index + one.distance for index, one in self._changes if one.flow is Flow.CALL}
        yield from ((start + offset, "call") for offset in sorted(callees) if self._image.section_at(start + offset))
        for index, instruction in enumerate(self._code):
            if instruction.mnemonic == "adrp":
                for later in self._code[index + 1 : index + _ADDRESS_PAIR_REACH]:
                    if later.rn == instruction.rd and later.form == "add x, x, #":
                        yield (instruction.named_address(start + 4 * index) or 0) + later.immediate, "pointer"
                        break

    def functions(self, references: list[tuple[int, FunctionSource]]) -> Iterator[Function]:
        sized = bytearray(len(self._code))
        for index, symbol in self._symbols.items():
            end = min(index + symbol.size // 4, len(sized))
            sized[index:end] = b"\1" * (end - index)
        for address, source in references:
            target = self._index(address)
            if target is None or sized[target] or not self._is_code[target]:
                continue
            if source == "call":
                self._starts.setdefault(target, source)
            else:
                self._pointed_to.add(target)
        if not self._image.is_hosted:
            for entry in vector_entries(self._section.address, self._code, self._is_code):
                if not sized[entry]:
                    self._starts.setdefault(entry, "pointer")
        self._add_tail_calls(sized)
        self._dead_ends = {self._callee(index - 1) for index in self._starts if index} - {None}
        for first, limit in pairwise(sorted({0, *self._starts, len(self._code)})):
            yield from self._between(first, limit)

    def _add_tail_calls(self, sized: bytearray) -> None:
        """A jump past the start of another function leaves the one it is in."""
        known = sorted(self._starts)
        for index, instruction in self._changes:
            target = index + instruction.distance // 4
            if instruction.flow is not Flow.JUMP or not 0 < target < len(self._code) or sized[target]:
                continue
            position = bisect_right(known, target)
            if (
                position != bisect_right(known, index)
                and (self._code[target - 1].flow not in (Flow.NEXT, Flow.BRANCH) or self._code[target - 1].word == NOP)
                and self._is_code[target]
                and could_be_entry(self._code, target, self._starts, known[position - 1] if position else 0)
            ):
                self._starts.setdefault(target, "tail-call")

    def _between(self, index: int, limit: int) -> Iterator[Function]:
        """The functions from one known start up to the next."""
        while index < limit:
            source = self._starts.get(index) or self._unannounced(index)
            if source is None:
                index += 1
                continue
            symbol = self._symbols.get(index)
            sized = symbol is not None and symbol.size >= 4
            end = min(index + symbol.size // 4, limit) if symbol and sized else self._end(index, limit)
            address = self._section.address + 4 * index
            name = symbol.name if symbol else self._image.imports.get(address)
            yield Function(
                evidence="observed" if source in ("symbol", "entry", "table") else "inferred",
                address=address,
                size=4 * (end - index),
                name=demangled(name) if name else f"sub_{address:x}",
                section=self._section.name,
                section_offset=4 * index,
                found_by=source,
                named_by="symbol" if name else None,
            )
            index = end

    def _unannounced(self, index: int) -> FunctionSource | None:
        """Why code that belongs to no function so far starts one, if it does."""
        if self._is_filler(index) or not self._is_code[index]:
            return None
        if index in self._pointed_to:
            return "pointer"
        if opens_frame(self._code[index]):
            return "prologue"
        return "gap" if could_be_entry(self._code, index, self._starts, index) else None

    def _end(self, start: int, limit: int) -> int:
        """Where the function ends: at the first break in control flow that nothing of it reaches across."""
        reach = end = start
        jumped_to: set[int] = set()
        has_switch = after_call = False
        falls_in = True
        plain = Flow.NEXT
        for index in range(start, limit):
            instruction = self._code[index]
            if after_call or not falls_in:
                # A call that never returns may be followed by the padding before the next function.
                if instruction.word == NOP or (not falls_in and self._is_filler(index)):
                    continue
                if index > reach and self._begins_another(index, start, falls_in, has_switch or index in jumped_to):
                    break
            kind = instruction.flow
            if kind is plain:
                if (pool := instruction.literal(4 * index)) is not None:
                    self._not_code.update(range(pool.start // 4, pool.stop // 4))
            elif kind is Flow.INVALID and index > reach:
                break
            elif kind is Flow.BRANCH and (target := index + instruction.distance // 4) < limit:
                reach = max(reach, target)
            elif kind is Flow.JUMP:
                jumped_to.add(index + instruction.distance // 4)
            elif kind is Flow.INDIRECT_JUMP:
                has_switch |= is_table_jump(self._code, index)
            falls_in = kind in CONTINUES
            after_call = kind in CALLS
            end = index + 1
        return end

    def _begins_another(self, index: int, start: int, after_call: bool, is_reachable: bool) -> bool:
        if after_call and index not in self._pointed_to and self._callee(index - 1) not in self._dead_ends:
            return opens_frame(self._code[index])
        if opens_frame(self._code[index]) or not self._is_code[index]:
            return True
        if is_reachable and index not in self._pointed_to:
            return False
        return could_be_entry(self._code, index, self._starts, start)

    def _callee(self, index: int) -> int | None:
        instruction = self._code[index]
        return index + instruction.distance // 4 if instruction.flow is Flow.CALL else None

    def _is_filler(self, index: int) -> bool:
        return self._code[index].word in (0, NOP) or index in self._not_code

    def _index(self, address: int) -> int | None:
        index, misaligned = divmod(address - self._section.address, 4)
        return index if not misaligned and 0 <= index < len(self._code) else None
