"""The rows of the inventory."""

from dataclasses import dataclass
from typing import Literal

from anefw import Address, Evidence, Finding, Hex


@dataclass(frozen=True, kw_only=True)
class SectionRow(Finding):
    view = "sections"
    subject = "{name}"
    summary = "{size} bytes at {address:#x}, {access}"

    name: str
    segment: str | None
    """Of a Mach-O section."""
    address: Address
    size: int
    file_offset: Hex | None
    access: str
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class SymbolRow(Finding):
    view = "symbols"
    subject = "{name}"
    summary = "{kind} at {address:#x}"
    index = ("address",)

    name: str
    kind: Literal["function", "data", "import"]
    address: Address
    size: int | None
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class StringRow(Finding):
    view = "strings"
    subject = "{address:#x}"
    summary = "{text}"
    index = ("address",)

    address: Address
    section: str
    text: str
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class StringUse(Finding):
    view = "string_uses"
    subject = "{function} at {address:#x}"
    summary = "{text}"

    function: str
    address: Address
    """Of the instruction."""
    string_address: Address
    text: str
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class Version(Finding):
    view = "versions"
    subject = "{kind}"
    summary = "{version}"

    kind: str
    version: str
    address: Address | None
    """None for what only the file's headers hold."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class SystemRegisterUse(Finding):
    view = "system_registers"
    subject = "{function} at {address:#x}"
    summary = "{direction} of {encoding}, {name}"

    function: str
    address: Address
    direction: Literal["read", "write"]
    encoding: str
    """Like `S3_3_C15_C8_0`."""
    name: str | None
    implementation_defined: bool
    name_source: str | None
    evidence: Evidence = "observed"
