"""angr's tree of C as lines of text, with the image's names and strings in place of its addresses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from angr import sim_type, sim_variable
from angr.analyses.decompiler.structured_codegen import c

from anefw_symbolic.listing.lifting.graph import ENTRY, Lifted
from anefw_symbolic.listing.recovery.program import Program
from anefw_symbolic.listing.recovery.routine import Step
from anefw_symbolic.strings import string_at

Chunk = tuple[str, Any]

_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", '"': '\\"', "\\": "\\\\"}
_LARGEST_DECIMAL = 9999
_LARGEST_ERROR = 4095
_ORDERINGS = ("CmpLT", "CmpLE", "CmpGT", "CmpGE")
_STRING = re.compile(r'("(?:\\.|[^"\\])*")')
_LABEL = re.compile(r"LABEL_(?:0x)?([0-9a-f]+)")
_STRUCT = re.compile(rf"\bst_{ENTRY:x}_(?=\d)")
_PADDING = re.compile(r"(?:\((?:struct )?\w+ \*+\))?(&[\w>.-]+?)padding_([0-9a-f]+)\[(\w+)\]")


@dataclass
class CLine:
    text: str = ""
    addresses: list[int] = field(default_factory=list)
    """Of the instructions that it came from."""
    calls: list[tuple[Step, Any]] = field(default_factory=list)
    """The instruction and angr's node, for each call in it."""


class _Pointer:
    """Stands in angr's tree for the callee of an indirect call."""

    def __init__(self, call: Any, pointer: Any) -> None:
        self._call, self._pointer = call, pointer

    def c_repr_chunks(self, **_: object) -> Iterator[Chunk]:
        is_operation = isinstance(self._pointer, c.CBinaryOp | c.CITE)
        yield "(*(" if is_operation else "(*", self._call
        yield from self._pointer.c_repr_chunks()
        yield "))" if is_operation else ")", None


class Renderer:
    def __init__(self, lifted: Lifted, code: Any, name: str) -> None:
        self._lifted, self._code, self._name = lifted, code, name
        self._routine = lifted.plan.routine
        self._program = self._routine.program
        self._calls: dict[int, Step] = {}
        """By the `id` of angr's node."""

    def lines(self) -> list[CLine]:
        self._code.show_externs = False
        self._mend_tree()
        lines = [CLine()]
        for text, node in self._code.cfunc.c_repr_chunks():
            if step := self._lifted.step_at.get((getattr(node, "tags", None) or {}).get("ins_addr")):
                if not isinstance(node, c.CVariable):  # One node serves all uses of a variable.
                    lines[-1].addresses.append(step.place.site)
            if id(node) in self._calls:
                lines[-1].calls.append((self._calls[id(node)], node))
            first, *others = self._text(text, node).split("\n")
            lines[-1].text += first
            lines += map(CLine, others)
        for line in lines:
            parts = _STRING.split(line.text)
            line.text = "".join(part if part.startswith('"') else self._tidied(part) for part in parts)
        while lines and not lines[-1].text:
            lines.pop()
        return lines

    def _mend_tree(self) -> None:
        steps = {address: step for step, address in self._lifted.targets.items()}
        nodes = {id(node): node for _, node in self._code.cfunc.c_repr_chunks()}
        for node in nodes.values():
            if isinstance(node, c.CFunctionCall) and node.callee_func and node.callee_func.addr in steps:
                step = self._calls[id(node)] = steps[node.callee_func.addr]
                if self._routine.callee(step) is None and node.args:
                    node.callee_func, node.callee_target = None, _Pointer(node, node.args[0])
                    node.args = node.args[1:]
            elif isinstance(node, c.CBinaryOp) and node.op in _ORDERINGS:
                self._cast_to_sign(node)

    def _cast_to_sign(self, comparison: Any) -> None:
        """angr 9.2 prints a comparison with whatever sign its variables have."""
        original = (self._code.cnode2ailexpr or {}).get(comparison)
        if original is None or not hasattr(original, "signed"):
            return
        for side in ("lhs", "rhs"):
            operand = getattr(comparison, side)
            kind = c.unpack_typeref(operand.type)
            is_signed = isinstance(kind, sim_type.SimTypeInt | sim_type.SimTypeChar) and kind.signed
            if is_signed != original.signed and not isinstance(operand, c.CConstant):
                wanted = self._code.default_simtype_from_bits(original.operands[0].bits, signed=original.signed)
                setattr(comparison, side, c.CTypeCast(kind, wanted, operand, codegen=self._code))

    def _text(self, text: str, node: Any) -> str:
        if isinstance(node, c.CFunction):
            return self._name
        if id(node) in self._calls and (callee := self._routine.callee(self._calls[id(node)])) is not None:
            return function_name(self._program, callee)
        if isinstance(node, c.CConstant) and isinstance(node.value, int):
            return self._constant(text, node)
        if isinstance(node, c.CVariable) and _is_global(node.variable):
            return self._variable(node.variable.addr)
        return text

    def _constant(self, text: str, node: Any) -> str:
        bits = node.type.size or 64
        value = node.value % (1 << 64)
        if value in self._lifted.addresses and (value or text != "NULL"):
            return self._address(value)
        if not text.isdigit() or int(text) <= _LARGEST_DECIMAL:
            return text
        negative = int(text) - (1 << bits)
        return str(negative) if bits >= 32 and -_LARGEST_ERROR <= negative < 0 else hex(int(text))

    def _address(self, address: int) -> str:
        program = self._program
        if program.target(address) in program.functions:
            return function_name(program, program.target(address))
        section = program.image.section_at(address)
        is_text = section and not section.writable and address not in program.image.notes.names
        if is_text and (text := string_at(program.image, address)):
            return quoted(text)
        return f"&{self._variable(address)}"

    def _variable(self, address: int) -> str:
        """One that lies inside a named one is shown as its field."""
        if name := self._program.name(address):
            return printable(name)
        if (start := self._program.data_around(address)) is not None and (name := self._program.name(start)):
            return f"{printable(name)}.field_{address - start:x}"
        return f"g_{address:x}"

    def _tidied(self, code: str) -> str:
        def label(match: re.Match[str]) -> str:
            step = self._lifted.step_at.get(int(match[1], 16))
            if step is None:
                return f"label_{int(match[1], 16) - ENTRY:x}_"
            return "_".join(["label", *(f"{part:x}" for part in step.place if part and part > 0)])

        code = _STRUCT.sub("struct_", _LABEL.sub(label, code))
        return _PADDING.sub(_as_field, code)


def _as_field(match: re.Match[str]) -> str:
    """angr makes a field only for what is read or written, and not for what a pointer is taken to."""
    return f"{match[1]}field_{int(match[2], 16) + int(match[3], 0):x}" if match[3][0].isdigit() else match[0]


def _is_global(variable: Any) -> bool:
    return isinstance(variable, sim_variable.SimMemoryVariable) and not isinstance(variable, sim_variable.SimStackVariable)


def function_name(program: Program, address: int) -> str:
    return printable(program.name(address) or f"sub_{address:x}")


def printable(name: str) -> str:
    """A symbol may hold anything, a new line or a terminal's escapes too."""
    return "".join(letter if letter.isprintable() and letter != '"' else "_" for letter in name)


def quoted(text: str) -> str:
    letters = (_ESCAPES.get(letter) or (letter if letter.isprintable() else f"\\{ord(letter):03o}") for letter in text)
    return f'"{"".join(letters)}"'
