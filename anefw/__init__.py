"""Turn Apple Neural Engine binaries into knowledge.

The public API is what `__all__` lists here, in `anefw.isa`, in `anefw.spec` and in `anefw.cli`.
"""

__version__ = "0.1.0"

from anefw.errors import AnefwError, FormatError, UnsupportedError, UsageError
from anefw.evidence import Evidence
from anefw.hookspecs import hookimpl
from anefw.model.code import ARM64, CodeImage, Section, Symbol
from anefw.model.contracts import Analyzer, Context, Loader, Query, Writer
from anefw.model.findings import Address, Finding, Hex, Lint
from anefw.model.functions import AnalysisGap, Function, FunctionSource
from anefw.model.images import Container, Hints, Image, Member, Source
from anefw.model.mmio import Comparison, MmioAccess, MmioCall, MmioPoll

__all__ = [
    "ARM64",
    "Address",
    "AnalysisGap",
    "Analyzer",
    "AnefwError",
    "CodeImage",
    "Comparison",
    "Container",
    "Context",
    "Evidence",
    "Finding",
    "FormatError",
    "Function",
    "FunctionSource",
    "Hex",
    "Hints",
    "Image",
    "Lint",
    "Loader",
    "Member",
    "MmioAccess",
    "MmioCall",
    "MmioPoll",
    "Query",
    "Section",
    "Source",
    "Symbol",
    "UnsupportedError",
    "UsageError",
    "Writer",
    "hookimpl",
]
