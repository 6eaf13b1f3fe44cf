"""The analyzer that builds the index."""

from collections.abc import Iterator
from dataclasses import dataclass

from anefw import CodeImage, Context, Finding, Function
from anefw.code import NoReturn
from anefw_symbolic.deep import DeepAnalyzer, dead_ends_of, functions_of
from anefw_symbolic.index.findings import VTABLE_ENTRIES, CallRow, ClassRow, VtableEntry, Xref
from anefw_symbolic.inventory.findings import StringUse, SystemRegisterUse


@dataclass(frozen=True)
class UsesAnalyzer(DeepAnalyzer):
    """The functions, data, strings and system registers that each function uses, and the image's classes."""

    name = "uses"
    version = 4
    requires = (Function, NoReturn)
    produces = (CallRow, Xref, ClassRow, VtableEntry, StringUse, SystemRegisterUse)
    views = {"vtable_entries": VTABLE_ENTRIES}
    column_formats = {
        "vtable_entries.vtable": "address",
        "vtable_entries.target": "address",
        "vtable_entries.object_offset": "hex",
    }

    def analyze(self, image: CodeImage, context: Context) -> Iterator[Finding]:
        from anefw_symbolic.index.calls import Calls
        from anefw_symbolic.index.classes import Classes
        from anefw_symbolic.index.labels import Labels
        from anefw_symbolic.index.walk import Walker
        from anefw_symbolic.index.xrefs import xrefs
        from anefw_symbolic.inventory.contents import string_uses
        from anefw_symbolic.inventory.system_registers import system_register_uses

        functions, dead_ends = functions_of(image, context), dead_ends_of(context)
        walks = list(map(Walker(image, dead_ends).walk, functions))
        labels = Labels(image, functions, walks)
        classes = Classes(image, labels, walks, dead_ends)
        calls = Calls(image, labels, classes)
        for walk in walks:
            yield from calls.of(walk)
            yield from string_uses(image, walk)
            yield from system_register_uses(image, walk.function)
        yield from calls.outside_functions()
        yield from xrefs(image, labels, walks)
        yield from classes.rows
        yield from classes.entries()
