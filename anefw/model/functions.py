"""Findings about the functions of a code image."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from anefw.evidence import Evidence
from anefw.model.findings import Address, Finding, Hex
from anefw.model.notes import NoteKey

if TYPE_CHECKING:
    from anefw.code import UserNames

FunctionSource = Literal["symbol", "entry", "table", "call", "tail-call", "pointer", "prologue", "gap", "notes"]


@dataclass(frozen=True, kw_only=True)
class Function(Finding):
    """A function. One that no symbol, string or note names is called `sub_` and its address."""

    view = "functions"
    subject = "{name}"
    summary = "{size} bytes at {address:#x}, found by {found_by}"
    index = ("address",)

    address: Address
    """Of its first instruction."""
    size: int
    """In bytes."""
    name: str
    """Its name, as every other view gives it."""
    section: str
    """The section that holds it."""
    section_offset: Hex
    """Bytes from the start of that section."""
    found_by: FunctionSource
    """What shows that a function starts here."""
    named_by: Literal["symbol", "string", "notes"] | None = None
    """Where the name is from. One from a `string` is an inference, unlike one from a `symbol` or the `notes`."""

    def renamed(self, names: "UserNames") -> dict[str, Any]:
        name = names.of(NoteKey("function", self.address))
        return {"name": name, "named_by": name and "notes"}


@dataclass(frozen=True, kw_only=True)
class AnalysisGap(Finding):
    """Code that was not analysed, so that having no findings there means nothing."""

    view = "analysis_gaps"
    subject = "{function} at {address:#x}"
    summary = "{cause}: {detail}"

    function: str
    """The name of the function that holds it. For unowned code, the section's."""
    address: Address
    """Of the first instruction that it concerns."""
    cause: Literal[
        "budget", "undecodable", "jump", "call", "unclassified", "unowned", "failed", "message", "passed over"
    ]
    """The function ran out of its `budget` of steps, an instruction is `undecodable`, the target of a `jump` or a
    `call` is not known, a pointer is `unclassified` as device or memory, code is `unowned` by any function, the
    analysis `failed` there, a `message` that is sent there could not be worked out, or a part of a large program was
    `passed over` because it is far from any mapping."""
    detail: str
    """The cause in words."""
    size: int = 4
    """How many bytes of code it concerns. They need not be together."""
    evidence: Evidence = "observed"

    def renamed(self, names: "UserNames") -> dict[str, Any]:
        return {"function": names.function(self.function, self.address if self.size else None)}
