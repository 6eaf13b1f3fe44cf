"""Turn Apple Neural Engine binaries into knowledge.

The public API is what `__all__` lists here, in `anefw.isa`, in `anefw.spec` and in `anefw.cli`.
"""

__version__ = "0.1.0"

from anefw.errors import AnefwError, FormatError, UnsupportedError, UsageError
from anefw.evidence import Evidence
from anefw.hookspecs import hookimpl
from anefw.model.contracts import Analyzer, Context, Loader, Query, Writer
from anefw.model.findings import Address, Finding, Hex, Lint
from anefw.model.images import Container, Hints, Image, Member, Source

__all__ = [
    "Address",
    "Analyzer",
    "AnefwError",
    "Container",
    "Context",
    "Evidence",
    "Finding",
    "FormatError",
    "Hex",
    "Hints",
    "Image",
    "Lint",
    "Loader",
    "Member",
    "Query",
    "Source",
    "UnsupportedError",
    "UsageError",
    "Writer",
    "hookimpl",
]
