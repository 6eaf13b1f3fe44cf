"""Turn Apple Neural Engine binaries into knowledge.

The public API is what `__all__` lists here, and in `anefw.arm64`, `anefw.code`, `anefw.isa`, `anefw.graph`,
`anefw.spec`, `anefw.cli` and `anefw.document`.
"""

from typing import TYPE_CHECKING

from anefw.environment import Environment
from anefw.errors import AnefwError, FormatError, UnsupportedError, UsageError, blaming
from anefw.evidence import Evidence
from anefw.files.direct import load, load_all, load_program, save
from anefw.files.writing import write_file, writing_together
from anefw.hookspecs import hookimpl
from anefw.lazy import import_on_use
from anefw.model.code import ARM64, CodeImage, Section, Symbol
from anefw.model.contracts import Analyzer, Change, Context, Corpus, CorpusAnalyzer, Differ, Loader, Query, Writer
from anefw.model.exporters import Exporter, ExportRequest
from anefw.model.findings import Address, Finding, Hex, Lint
from anefw.model.images import Container, Hints, Image, Member, Source
from anefw.model.listings import CodeLister, CodeListing, CodeRequest
from anefw.model.program import ProgramImage
from anefw.text import demangled
from anefw.version import __version__

if TYPE_CHECKING:
    from anefw.api.diff import diff
    from anefw.api.export import export
    from anefw.api.on_demand import context_for, record, run_analyzer
    from anefw.api.project import angr_project
    from anefw.api.upkeep import forget, merge
    from anefw.code.convention import error_results
    from anefw.files.arrays import load_arrays
    from anefw.files.manifest_editor import ManifestEditor
    from anefw.graph.probe_plans import probe_plan_text, read_probe_plan
    from anefw.kb.query import KnowledgeBase, query
    from anefw.kb.status import status
    from anefw.model.commands import Command, CommandRead, ExternalMethod, MessageLoad
    from anefw.model.devices import Call, Device, Machine, Stub
    from anefw.model.events import Event
    from anefw.model.functions import AnalysisGap, Function, FunctionSource
    from anefw.model.instructions import InstructionImage
    from anefw.model.messages import (
        Boot,
        BootMemory,
        CommandCondition,
        CommandExample,
        CommandField,
        CommandFlow,
        CommandPlan,
        RegisterValue,
        Setting,
    )
    from anefw.model.mmio import Comparison, MmioAccess, MmioCall, MmioPoll
    from anefw.pipeline.analyze import analyze
    from anefw.pipeline.summary import Summary
else:
    __getattr__ = import_on_use(
        __name__,
        {
            "anefw.kb.query": ("KnowledgeBase", "query"),
            "anefw.pipeline.analyze": ("analyze",),
            "anefw.code.convention": ("error_results",),
            "anefw.files.arrays": ("load_arrays",),
            "anefw.api.diff": ("diff",),
            "anefw.files.manifest_editor": ("ManifestEditor",),
            "anefw.graph.probe_plans": ("probe_plan_text", "read_probe_plan"),
            "anefw.api.export": ("export",),
            "anefw.model.instructions": ("InstructionImage",),
            "anefw.api.on_demand": ("context_for", "record", "run_analyzer"),
            "anefw.api.upkeep": ("forget", "merge"),
            "anefw.kb.status": ("status",),
            "anefw.pipeline.summary": ("Summary",),
            "anefw.model.commands": ("Command", "CommandRead", "ExternalMethod", "MessageLoad"),
            "anefw.model.devices": ("Call", "Device", "Machine", "Stub"),
            "anefw.model.events": ("Event",),
            "anefw.model.functions": ("AnalysisGap", "Function", "FunctionSource"),
            "anefw.api.project": ("angr_project",),
            "anefw.model.messages": (
                "Boot",
                "BootMemory",
                "CommandCondition",
                "CommandExample",
                "CommandField",
                "CommandFlow",
                "CommandPlan",
                "RegisterValue",
                "Setting",
            ),
            "anefw.model.mmio": ("Comparison", "MmioAccess", "MmioCall", "MmioPoll"),
        },
    )

__all__ = [
    "ARM64",
    "Address",
    "AnalysisGap",
    "Analyzer",
    "AnefwError",
    "Boot",
    "BootMemory",
    "Call",
    "Change",
    "CodeImage",
    "CodeLister",
    "CodeListing",
    "CodeRequest",
    "Command",
    "CommandCondition",
    "CommandExample",
    "CommandField",
    "CommandFlow",
    "CommandPlan",
    "CommandRead",
    "Comparison",
    "Container",
    "Context",
    "Corpus",
    "CorpusAnalyzer",
    "Device",
    "Differ",
    "Environment",
    "Event",
    "Evidence",
    "ExportRequest",
    "Exporter",
    "ExternalMethod",
    "Finding",
    "FormatError",
    "Function",
    "FunctionSource",
    "Hex",
    "Hints",
    "Image",
    "InstructionImage",
    "KnowledgeBase",
    "Lint",
    "Loader",
    "Machine",
    "ManifestEditor",
    "Member",
    "MessageLoad",
    "MmioAccess",
    "MmioCall",
    "MmioPoll",
    "ProgramImage",
    "Query",
    "RegisterValue",
    "Section",
    "Setting",
    "Source",
    "Stub",
    "Summary",
    "Symbol",
    "UnsupportedError",
    "UsageError",
    "Writer",
    "__version__",
    "analyze",
    "angr_project",
    "blaming",
    "context_for",
    "demangled",
    "diff",
    "error_results",
    "export",
    "forget",
    "hookimpl",
    "load",
    "load_all",
    "load_arrays",
    "load_program",
    "merge",
    "probe_plan_text",
    "query",
    "read_probe_plan",
    "record",
    "run_analyzer",
    "save",
    "status",
    "write_file",
    "writing_together",
]
