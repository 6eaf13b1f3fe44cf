"""Findings about the functions of a code image."""

from dataclasses import dataclass
from typing import Literal

from anefw.model.findings import Address, Finding, Hex

FunctionSource = Literal["symbol", "entry", "call", "tail-call", "pointer", "prologue", "gap"]


@dataclass(frozen=True, kw_only=True)
class Function(Finding):
    """A function. One without a symbol is called `sub_` and its address."""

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
