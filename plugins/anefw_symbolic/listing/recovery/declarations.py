"""What text says of a function's arguments: a prototype in C, a C++ name, or a format string."""

import re
from functools import cache
from typing import Any, NamedTuple

from anefw import AnefwError, demangled
from anefw.code import Note, without_parameters

_CONVERSION = re.compile(r"%(?:%|[-+ #0']*(\*|\d*)(?:\.(\*|\d*))?(?:hh|h|ll|l|j|z|t|q|L)?([a-zA-Z]))")
_FLOATS = {"float": 32, "double": 64, "long double": 128}
_SCALAR = re.compile(r"(un)?signed( .*)?|char\w*|wchar_t|short|int|long( long)?|bool|std::nullptr_t|.*[*&].*")
_INNERMOST = re.compile(r"<[^<>()]*>|\([^<>()]*\)")


class Declared(NamedTuple):
    """`floats` has the bits of each parameter that is a float, and 0 for each other."""

    floats: tuple[int, ...]
    is_variadic: bool = False
    doubtful: int = 0
    """How many more general registers it may take: for `this`, and for the second half of a struct."""
    prototype: Any = None
    """angr's type, if it was declared in C."""

    @property
    def general(self) -> int:
        return self.floats.count(0)

    @property
    def vectors(self) -> int:
        return len(self.floats) - self.general


def from_note(note: Note) -> Declared:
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


def from_library(name: str) -> Declared | None:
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
    floats = tuple(kind.size if isinstance(kind, sim_type.SimTypeFloat) else 0 for kind in prototype.args)
    by_value = sum(isinstance(kind, sim_type.SimStruct) for kind in prototype.args)
    return Declared(floats, prototype.variadic, by_value, prototype)


def from_mangled(symbol: str) -> Declared | None:
    """The name does not tell a method from a function in a namespace, nor say how large a class is."""
    full = demangled(symbol)
    name = without_parameters(full)
    if name == full:
        return None
    listed, _, qualifiers = full[len(name) + 1 :].rpartition(")")
    kinds = [kind.strip() for kind in _outermost(listed).split(",") if kind.strip()]
    is_variadic = "..." in kinds
    floats = tuple(_FLOATS.get(kind, 0) for kind in kinds if kind != "...")
    by_value = sum(not _SCALAR.fullmatch(kind) for kind in kinds if kind != "..." and kind not in _FLOATS)
    *scopes, own = _outermost(name).rpartition(" ")[2].split("::")
    if "const" in qualifiers or scopes[-1:] == [own.lstrip("~")]:
        return Declared((0, *floats), is_variadic, by_value)
    return Declared(floats, is_variadic, by_value + symbol.startswith("_ZN"))


def called_name(name: str) -> str:
    """Without its parameters, and without the result type that a template's name starts with."""
    name = without_parameters(name)
    depth = start = 0
    for position, letter in enumerate(name.partition("operator")[0] if name.endswith(">") else ""):
        depth += (letter in "<({") - (letter in ">)}")
        if letter == " " and not depth and not name.startswith("const", position + 1):
            start = position + 1
    return name[start:]


def _outermost(text: str) -> str:
    """Without what is in brackets. A pointer to a function keeps its star."""
    while (shorter := _INNERMOST.sub(lambda inner: "*" * (inner[0] == "(*)"), text)) != text:
        text = shorter
    return text


def from_format(text: str) -> tuple[int, ...]:
    """The arguments that follow a format of `printf`, as in `Declared.floats`."""
    floats: list[int] = []
    for width, precision, letter in _CONVERSION.findall(text):
        floats += [0] * (width + precision).count("*")
        if letter and letter != "m":
            floats.append(64 if letter in "aAeEfFgG" else 0)
    return tuple(floats)
