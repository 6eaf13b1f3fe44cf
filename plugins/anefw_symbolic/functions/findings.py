"""The support for the names of stripped functions."""

from dataclasses import dataclass
from typing import Literal

from anefw import Address, Finding

Clue = Literal["__func__", "method", "prefix"]


@dataclass(frozen=True, kw_only=True)
class FunctionName(Finding):
    """A name that a string suggests for a function with no symbol."""

    view = "function_names"
    subject = "{address:#x}"
    summary = "may be {name}, from {string}"
    index = ("address",)

    address: Address
    """The function's address."""
    name: str
    """The suggested name."""
    chosen: bool
    """Whether the function got this name. If not, it stays in doubt."""
    clue: Clue
    """The string is the `__func__` of a log or an assertion, names a C++ `method`, or has the name as a `prefix`."""
    string: str
    """The message; for an assertion, its source file or what reports it."""
    rivals: tuple[str, ...]
    """The other names that this function uses."""
    also_used_by: int
    """How many other functions use this name, as they do after inlining."""
