"""The analyzers that build the index."""

from collections.abc import Iterator
from dataclasses import dataclass

from anefw import CodeImage, Command, Context, Finding, Function
from anefw.code import NoReturn
from anefw_symbolic.deep import DeepAnalyzer, dead_ends_of, functions_of
from anefw_symbolic.index.findings import VTABLE_ENTRIES, CallRow, ClassRow, CommandCode, VtableEntry, Xref
from anefw_symbolic.index.queries import QUERIES
from anefw_symbolic.inventory.findings import StringUse, SystemRegisterUse

_VIEWS = {"vtable_entries": VTABLE_ENTRIES}
_FORMATS = {
    "vtable_entries.vtable": "address",
    "vtable_entries.target": "address",
    "vtable_entries.object_offset": "hex",
}


@dataclass(frozen=True)
class UsesAnalyzer(DeepAnalyzer):
    """The functions, data, strings and system registers that each function uses, and the image's classes."""

    name = "uses"
    version = 4
    requires = (Function, NoReturn)
    produces = (CallRow, Xref, ClassRow, VtableEntry, StringUse, SystemRegisterUse)
    views = _VIEWS
    column_formats = _FORMATS
    queries = QUERIES

    def analyze(self, image: CodeImage, context: Context) -> Iterator[Finding]:
        from anefw_symbolic.index.calls import Calls
        from anefw_symbolic.index.classes import Classes
        from anefw_symbolic.index.labels import Labels
        from anefw_symbolic.index.shared_walks import walk_all
        from anefw_symbolic.index.xrefs import xrefs
        from anefw_symbolic.inventory.contents import string_uses
        from anefw_symbolic.inventory.system_registers import system_register_uses

        functions, dead_ends = functions_of(image, context), dead_ends_of(context)
        walks = walk_all(image, functions, dead_ends)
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


@dataclass(frozen=True)
class ArmAnalyzer(DeepAnalyzer):
    """The code of each command within its dispatcher, which may have all its handlers inline."""

    name = "arms"
    requires = (Function, NoReturn, Command)
    produces = (CommandCode,)

    def analyze(self, image: CodeImage, context: Context) -> Iterator[Finding]:
        from anefw_symbolic.index.walk import blocks_after, graph_of

        commands, dead_ends = context.findings(Command), dead_ends_of(context)
        dispatchers = {command.dispatcher for command in commands}
        functions = (function for function in context.findings(Function) if function.address in dispatchers)
        graphs = {function.address: graph_of(image, function, dead_ends) for function in functions}
        for command in commands:
            if command.dispatcher in graphs:
                for block in blocks_after(graphs[command.dispatcher], command.arm):
                    start = command.arm if block.address <= command.arm < block.end else block.address
                    yield CommandCode(
                        evidence="inferred",
                        dispatcher=command.dispatcher,
                        id=command.id,
                        address=start,
                        size=block.end - start,
                    )
