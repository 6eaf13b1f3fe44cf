"""Findings: the facts that analyzers produce and the knowledge base stores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from anefw.evidence import Evidence

if TYPE_CHECKING:
    from anefw.code import UserNames

Address = Annotated[int, "address"]
"""An unsigned 64-bit number. SQLite holds it as two's complement; anefw shows it unsigned, in hex."""

Hex = Annotated[int, "hex"]
"""A signed number that tables show in hex."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One fact. Declaring a frozen dataclass below this one declares its table and its view.

    Fields may be `int`, `Address`, `Hex`, `float`, `bool`, `str`, `bytes`, a `Literal` of strings, or a
    tuple or named tuple of such (stored as a JSON list), each with or without `| None`.
    The class's docstring says what a row is, and a docstring below a field describes its column.
    """

    view: ClassVar[str]
    """The name of the SQL view. One that starts with `_` is private, and stays out of `findings`."""

    subject: ClassVar[str] = ""
    """What the fact is about, as a template over the fields: `"task {task}"`, `"{address:#x}"`."""

    summary: ClassVar[str] = ""
    """The fact in a line, as a template likewise."""

    index: ClassVar[tuple[str, ...]] = ()
    """The fields by which rows of one image are looked up."""

    evidence: Evidence

    def renamed(self, names: UserNames) -> dict[str, Any]:
        """Override this if fields hold copies of names. Give each the user's name, or None to leave it as it is."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Lint(Finding):
    """Something in an image that is wrong, doubtful or not understood, and yet is no error."""

    view = "lints"
    subject = "{location}"
    summary = "{rule}: {message}"

    rule: str
    """A short name for this kind of doubt, such as `past-buffer`."""
    location: str
    """Where in the image, such as `task 3`."""
    message: str
    """What was found."""
    evidence: Evidence = "observed"
