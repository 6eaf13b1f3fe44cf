"""A generation's stream grammar in C: its bit ranges, and functions that walk tasks with them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from anefw.spec import Bits, Grammar, RecordKind
from anefw_report.exports.c_text import comment, define, mask, number
from anefw_report.exports.names import Names, identifier


class _Record(NamedTuple):
    """C code for one kind of record. The condition is empty if every word is of that kind."""

    condition: str
    values: list[str]
    address: list[str]


class GrammarWriter:
    def __init__(self, grammar: Grammar, prefix: str, names: Names) -> None:
        self._grammar, self._prefix, self._names = grammar, prefix, names
        self._definitions: list[str] = []

    def text(self) -> Iterator[str]:
        functions = [*self._task_functions(), *self._record_functions()]
        yield from comment(
            "The stream. A task is a header and then records, all in little-endian words. A record is one word and "
            "then the values that it writes. The functions take words in the CPU's order, and check no bounds."
        )
        yield from (*self._definitions, *functions)

    def _task_functions(self) -> Iterator[str]:
        grammar, task = self._grammar, "const uint32_t *task"
        self._define("task_alignment", str(grammar.alignment), "bytes")
        words = self._define("task_header_words", str(grammar.header_words))
        if flag := grammar.extra_header_word:
            name = self._define("task_extra_word", mask(flag.lsb, flag.width), f"in word {flag.word}")
            words += f" +\n\t       ((task[{flag.word}] & {name}) == {name})"
        for position, address in enumerate(sorted(grammar.triggers)):
            self._define(f"task_trigger_{position}", number(address), "a write to it ends the task")
        yield from self._function("header_words", task, "The words before the first record.", [f"return {words};"])
        for name, bits, doc in (
            ("task_words", grammar.task_size, "The words of a task, with its header. Skip a frame that has 0."),
            ("next_offset", grammar.next_offset, "Bytes from the start of the stream to the next task. 0 ends it."),
            ("next_words", grammar.next_size, "The words of the next task. Only a container gives the first one's."),
        ):
            if bits:
                value = self._reader(f"task_{name.removeprefix('task_')}", bits, header=True)
                yield from self._function(name, task, doc, [f"return {value};"])

    def _record_functions(self) -> Iterator[str]:
        records = [self._record(kind) for kind in self._grammar.records]
        yield from self._function(
            "record_values",
            "uint32_t word",
            "How many values follow this word. 0 if it leads no record, or holds its only value itself.",
            _choice([(record.condition, record.values) for record in records]),
        )
        yield from self._function(
            "record_address",
            "uint32_t word, uint32_t index",
            "The address of the register that one of those values is written to.",
            _choice([(record.condition, record.address) for record in records]),
        )

    def _record(self, kind: RecordKind) -> _Record:
        name, condition = f"record_{kind.name}", ""
        if kind.tag_mask:
            tag_mask = self._define(f"{name}_tag_mask", number(kind.tag_mask))
            condition = f"(word & {tag_mask}) == {self._define(f'{name}_tag', number(kind.tag))}"
        address = self._reader(f"{name}_address", kind.address)
        if kind.relocated and kind.slot:
            self._define(f"{name}_relocated", mask(kind.relocated.lsb, kind.relocated.width), "offsets into a slot")
            self._reader(f"{name}_slot", kind.slot)
        if not kind.mask:
            count = self._reader(f"{name}_count", kind.length) if kind.length else str(kind.words)
            if kind.value:
                self._define(f"{name}_value", mask(kind.value.lsb, kind.value.width), "written to the address itself")
                address += " + 4"
            return _Record(condition, [f"return {count};"], [f"return {address} + 4 * index;"])
        # The address is written, and bit i of the mask adds the register i + 1 words after it.
        bits = f"uint32_t mask = {self._reader(f'{name}_mask', kind.mask)};"
        values = [bits, "uint32_t count = 1;", "", "for (; mask; mask >>= 1)", "\tcount += mask & 1;", "return count;"]
        walk = ["for (; mask && index; mask >>= 1, address += 4)", "\tindex -= mask & 1;", "return address;"]
        return _Record(condition, values, [f"uint32_t address = {address};", bits, "", *walk])

    def _reader(self, name: str, bits: Bits, header: bool = False) -> str:
        """Define a bit range, and return the expression that reads its number."""
        arithmetic = "" if bits.scale == 1 else f" * {bits.scale}"
        if bits.bias:
            arithmetic += f" + {bits.bias}"
        remarks = [f"in word {bits.word}"] if header else []
        if arithmetic:
            remarks.append(f"value{arithmetic}")
        defined = self._define(name, mask(bits.lsb, bits.width), ", ".join(remarks))
        return f"FIELD_GET({defined}, {f'task[{bits.word}]' if header else 'word'}){arithmetic}"

    def _define(self, name: str, value: str, remark: str = "") -> str:
        name = self._names.take(identifier(self._prefix, name))
        self._definitions.append(define(name, value, remark))
        return name

    def _function(self, name: str, parameters: str, doc: str, body: list[str]) -> Iterator[str]:
        yield from ("\n", *comment(doc), f"static inline uint32_t {self._prefix.lower()}_{name}({parameters})\n{{\n")
        first = re.findall(r"\w+", parameters.partition(",")[0])[-1]
        if not re.search(rf"\b{first}\b", "".join(body)):
            yield f"\t(void){first};\n"
        yield from (f"\t{line}\n" if line else "\n" for line in body)
        yield "}\n"


def _choice(cases: list[tuple[str, list[str]]]) -> list[str]:
    lines = []
    for condition, body in cases:
        if not condition:
            return body
        inner = [line and f"\t{line}" for line in body]
        lines += [f"if ({condition}) {{", *inner, "}"] if len(body) > 1 else [f"if ({condition})", *inner]
    return [*lines, "return 0;"]
