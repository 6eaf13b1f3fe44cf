"""The rows of the inventory."""

from dataclasses import dataclass
from typing import Any, Literal

from anefw import Address, Evidence, Finding, Hex
from anefw.code import UserNames


@dataclass(frozen=True, kw_only=True)
class SectionRow(Finding):
    """A section of a code image."""

    view = "sections"
    subject = "{name}"
    summary = "{size} bytes at {address:#x}, {access}"

    name: str
    """The section's name."""
    segment: str | None
    """The segment that holds it, in a Mach-O file."""
    address: Address
    """Where it is loaded."""
    size: int
    """In bytes."""
    file_offset: Hex | None
    """Where it starts in the file, if it is there."""
    access: str
    """Any of `r`, `w` and `x`."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class SymbolRow(Finding):
    """A function, datum or import that the file names."""

    view = "symbols"
    subject = "{name}"
    summary = "{kind} at {address:#x}"
    index = ("address",)

    name: str
    """The symbol's name."""
    kind: Literal["function", "data", "import"]
    """What it names."""
    address: Address
    """Where that is loaded."""
    size: int | None
    """In bytes, if the file says."""
    evidence: Evidence = "observed"
    demangled: str | None = None
    """The name as C++ source has it. Every other view uses this one."""


@dataclass(frozen=True, kw_only=True)
class StringRow(Finding):
    """An ASCII string of four characters or more."""

    view = "strings"
    subject = "{address:#x}"
    summary = "{text}"
    index = ("address",)

    address: Address
    """Of its first character."""
    section: str
    """The section that holds it."""
    text: str
    """The string."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class StringUse(Finding):
    """An instruction that refers to a string."""

    view = "string_uses"
    subject = "{function} at {address:#x}"
    summary = "{text}"

    function: str
    """The name of the function that holds the instruction."""
    address: Address
    """Of the instruction."""
    string_address: Address
    """Where the instruction points."""
    text: str
    """The string from there on."""
    evidence: Evidence = "inferred"

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return {"function": names.function(self.function, self.address)}


@dataclass(frozen=True, kw_only=True)
class Version(Finding):
    """A version that a code image states."""

    view = "versions"
    subject = "{kind}"
    summary = "{version}"

    kind: str
    """`rtkit`, `build`, `build-date`, `uuid`, `source-version`, `darwin`, `linux`, `vermagic`, `module`, `u-boot`
    or `compiler`."""
    version: str
    """The version, as text."""
    address: Address | None
    """Of the string that holds it. None for what only the file's headers hold."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class SystemRegisterUse(Finding):
    """An `mrs` or `msr` instruction."""

    view = "system_registers"
    subject = "{function} at {address:#x}"
    summary = "{direction} of {encoding}, {name}"

    function: str
    """The name of the function that holds it."""
    address: Address
    """Of the instruction."""
    direction: Literal["read", "write"]
    """What it does to the register."""
    encoding: str
    """The register by its numbers, like `S3_3_C15_C8_0`."""
    name: str | None
    """The register's name, if one is known."""
    implementation_defined: bool
    """Whether Arm leaves this encoding to the chip's maker."""
    name_source: str | None
    """Where the name is from."""
    evidence: Evidence = "observed"

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return {"function": names.function(self.function, self.address)}
