"""What things are called in the C: functions, strings, globals, stack variables and registers' values."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from anefw_symbolic.listing.recovery.program import Program
from anefw_symbolic.listing.source.tree import Node
from anefw_symbolic.strings import string_at

_LEVEL_AND_END = 3
"""The bytes of a string that its text leaves out: Linux's log level, and the zero."""
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", '"': '\\"', "\\": "\\\\"}


class CParameter(NamedTuple):
    name: str
    declaration: str | None = None
    """With its name, if a prototype or a message gives its type."""
    is_signed: bool = False
    fields: Mapping[tuple[int, int], str] = {}
    """Of the struct that it points to, by offset and bits."""


def integer_type(bits: int, *, is_signed: bool = False) -> str:
    return "bool" if bits == 1 else f"{'' if is_signed else 'u'}int{bits}_t"


def field_name(offset: int, bits: int | None) -> str:
    """With no bits, only its address is taken."""
    return f"field_{offset:x}" if bits is None else f"u{bits}_{offset:x}"


def function_name(program: Program, address: int) -> str:
    return printable(program.name(address) or f"sub_{address:x}")


def printable(name: str) -> str:
    """A symbol may hold anything, a new line or a terminal's escapes too."""
    return "".join(letter if letter.isprintable() else "_" for letter in name)


def quoted(text: str) -> str:
    letters = (_ESCAPES.get(letter) or (letter if letter.isprintable() else f"\\{ord(letter):03o}") for letter in text)
    return f'"{"".join(letters)}"'


class CNames:
    """Variables get their names as they first appear. `addresses` are the numbers that point into the image."""

    def __init__(self, program: Program, addresses: Container[int], parameters: Mapping[int, CParameter]) -> None:
        self.program = program
        self.addresses = addresses
        self.parameters = parameters
        self.locals: dict[int, tuple[str, int]] = {}
        """The name and the bits of each other variable."""
        self.stack: dict[int, int | None] = {}
        """The bits of each place on the stack, as it is first read or written."""
        self.stack_parameters: dict[int, str] = {}

    def variable(self, node: Node) -> str:
        if node.value in self.parameters:
            return self.parameters[node.value].name
        return self.locals.setdefault(node.value, (f"v{len(self.locals)}", node.bits))[0]

    def on_stack(self, offset: int, bits: int | None = None) -> str:
        if self.stack.get(offset) is None:
            self.stack[offset] = bits
        name = self.stack_parameters.get(offset) or (f"local_{-offset:x}" if offset < 0 else f"stack_{offset:x}")
        return name if bits in (None, self.stack[offset]) else f"{name}.{field_name(0, bits)}"

    def address(self, address: int) -> str:
        program = self.program
        if program.target(address) in program.functions:
            return function_name(program, program.target(address))
        section = program.image.section_at(address)
        may_be_text = section and not section.writable and address not in program.image.notes.names
        text = string_at(program.image, address) if may_be_text else None
        start, size = program.data_around(address) or (address, 0)
        # A table may start with what looks like a short string.
        if text and start + size <= address + len(text) + _LEVEL_AND_END:
            return quoted(text)
        return f"&{self.in_image(address)}"

    def in_image(self, address: int, bits: int | None = None) -> str:
        """A global, or a field of the one that holds the address."""
        start, size = self.program.data_around(address) or (address, None)
        name = self.program.name(address) if start == address else self.program.name(start)
        if name is None:
            return f"g_{address:x}" if bits is None else f"g{bits}_{address:x}"
        is_whole = start == address and (bits is None or bits // 8 == size or address in self.program.image.imports)
        return printable(name) if is_whole else f"{printable(name)}.{field_name(address - start, bits)}"
