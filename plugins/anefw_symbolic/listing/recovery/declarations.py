"""What text says of a function's arguments: a prototype in C, or a C++ name."""

import re
from functools import cache
from typing import Any, NamedTuple

from anefw import AnefwError, demangled
from anefw.code import Note, without_parameters
from anefw_symbolic.listing.recovery.program import Program

_FREESTANDING = re.compile(r"mem(cpy|move|set|cmp|chr)|str(n?(len|cmp|cpy|cat)|r?chr|str)|__stack_chk_fail")
"""The parts of the C library that kernels and firmware have too, under the same names."""
_FLOATS = ("float", "double", "long double")
_SCALAR = re.compile(r"(un)?signed( .*)?|char\w*|wchar_t|short|int|long( long)?|bool|std::nullptr_t|.*[*&].*")
_INNERMOST = re.compile(r"<[^<>()]*>|\([^<>()]*\)")


class Declared(NamedTuple):
    """`floats` says of each parameter whether it is a float."""

    floats: tuple[bool, ...]
    is_variadic: bool = False
    doubtful: int = 0
    """How many more general registers it may take: for `this`, and for the second half of a struct."""
    prototype: Any = None
    """angr's type, if it was declared in C."""
    is_in_class: bool = False
    """Whether its scope is spelled as classes usually are. It is then a method, unless it is static."""

    @property
    def general(self) -> int:
        return self.floats.count(False)

    @property
    def vectors(self) -> int:
        return len(self.floats) - self.general


def declaration_of(program: Program, address: int | None) -> Declared | None:
    if address is None:
        return None
    note = program.notes.get(address)
    symbol = program.symbol(address)
    if note and note.prototype:
        return _from_note(note)
    if not symbol:
        return None
    is_library = (address in program.image.imports and program.image.is_hosted) or _FREESTANDING.fullmatch(symbol)
    return _from_mangled(symbol) or (_from_library(symbol) if is_library else None)


def _from_note(note: Note) -> Declared:
    from angr import sim_type

    text = (note.prototype or "").strip().removesuffix(";")
    try:
        (prototype,) = sim_type.parse_defns(f"{text};").values()
    except Exception as error:  # The parser and angr raise errors of many kinds.
        cause = str(error).rpartition(":")[2].strip()
        raise AnefwError(f"{note.place}: the prototype {text!r} does not parse as C (at {cause!r})") from None
    if not isinstance(prototype, sim_type.SimTypeFunction):
        raise AnefwError(f"{note.place}: the prototype {text!r} declares no function")
    return _from_prototype(prototype)


def _from_library(name: str) -> Declared | None:
    """One of the C library's functions."""
    library = _c_library()
    return _from_prototype(library.get_prototype(name, deref=True)) if library.has_prototype(name) else None


@cache
def _c_library() -> Any:
    from angr import SIM_LIBRARIES

    return SIM_LIBRARIES["libc.so.6"][0]


def _from_prototype(prototype: Any) -> Declared:
    from angr import sim_type
    from archinfo import ArchAArch64

    prototype = prototype.with_arch(ArchAArch64())
    floats = tuple(isinstance(kind, sim_type.SimTypeFloat) for kind in prototype.args)
    by_value = sum(isinstance(kind, sim_type.SimStruct) for kind in prototype.args)
    return Declared(floats, prototype.variadic, by_value, prototype)


def _from_mangled(symbol: str) -> Declared | None:
    """The name does not tell a method from a function in a namespace, nor say how large a class is."""
    full = demangled(symbol)
    name = without_parameters(full)
    if name == full:
        return None
    listed, _, qualifiers = full[len(name) + 1 :].rpartition(")")
    kinds = [kind.strip() for kind in _outermost(listed).split(",") if kind.strip()]
    is_variadic = "..." in kinds
    floats = tuple(kind in _FLOATS for kind in kinds if kind != "...")
    by_value = sum(not _SCALAR.fullmatch(kind) for kind in kinds if kind != "..." and kind not in _FLOATS)
    *scopes, own = _outermost(name).rpartition(" ")[2].split("::")
    if "const" in qualifiers or scopes[-1:] == [own.lstrip("~")]:
        return Declared((False, *floats), is_variadic, by_value)
    is_in_class = bool(scopes) and (scopes[-1][:1].isupper() or name.rpartition("::")[0].endswith(">"))
    return Declared(floats, is_variadic, by_value + symbol.startswith("_ZN"), is_in_class=is_in_class)


def _outermost(text: str) -> str:
    """Without what is in brackets. A pointer to a function keeps its star."""
    while (shorter := _INNERMOST.sub(lambda inner: "*" if inner[0] == "(*)" else "", text)) != text:
        text = shorter
    return text
