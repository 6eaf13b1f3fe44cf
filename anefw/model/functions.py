"""Findings about the functions of a code image."""

from dataclasses import dataclass
from typing import Literal

from anefw.model.findings import Address, Finding, Hex

FunctionSource = Literal["symbol", "entry", "table", "call", "tail-call", "pointer", "prologue", "gap"]


@dataclass(frozen=True, kw_only=True)
class Function(Finding):
    """A function. One that neither a symbol nor a string names is called `sub_` and its address."""

    view = "functions"
    subject = "{name}"
    summary = "{size} bytes at {address:#x}, found by {found_by}"
    index = ("address",)

    address: Address
    size: int
    name: str
    section: str
    section_offset: Hex
    found_by: FunctionSource
    named_by: Literal["symbol", "string"] | None = None
    """A name from a string is an inference, however the function was found."""


@dataclass(frozen=True, kw_only=True)
class AnalysisGap(Finding):
    """Code that was not analysed, so that having no findings there means nothing."""

    view = "analysis_gaps"
    subject = "{function} at {address:#x}"
    summary = "{cause}: {detail}"

    function: str
    address: Address
    cause: Literal["budget", "undecodable"]
    detail: str
