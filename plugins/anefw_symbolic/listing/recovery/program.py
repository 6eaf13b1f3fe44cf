"""What is known of the image around a function. Each part is worked out when it is first asked for."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from anefw import CodeImage, Function, Symbol, demangled
from anefw.arm64 import CALLS, Flow
from anefw.code import without_parameters
from anefw_symbolic import linux
from anefw_symbolic.engine.executor import Engine
from anefw_symbolic.engine.jumps import table_entries
from anefw_symbolic.engine.runs import straight_run
from anefw_symbolic.engine.terms import Term
from anefw_symbolic.index.findings import CallRow
from anefw_symbolic.instructions import read_code
from anefw_symbolic.listing.recovery.operands import operands_of

_NEVER_RETURNS = re.compile(
    r"abort|_?exit|__assert_(fail|rtn)|__stack_chk_fail"
    r"|_Unwind_Resume|__cxa_(re)?throw\w*|_ZSt\d+(__throw_\w+|terminatev)"
)
"""By the rules of C and C++. Their callers hide it, since a landing pad often follows such a call."""
_MOST_STEPS = 200_000
"""Of the engine, to find the tables of one function's switches."""
_LARGEST_LEAF = 1024
"""In bytes. A larger callee is taken to change every register that it may."""


class Program:
    def __init__(
        self, image: CodeImage, functions: Iterable[Function], dead_ends: Iterable[int], calls: Iterable[CallRow]
    ) -> None:
        self.image = image
        self.functions = {function.address: function for function in functions}
        self.notes = image.notes.by_address("function")
        verdicts = dict.fromkeys(map(self.target, dead_ends), True)
        verdicts |= {self.target(at): True for at, name in image.imports.items() if _NEVER_RETURNS.fullmatch(name)}
        verdicts |= {self.target(at): note.no_return for at, note in self.notes.items() if note.no_return is not None}
        self.dead_ends = {address for address, never_returns in verdicts.items() if never_returns}
        self.resolved: dict[int, CallRow] = {}
        """The calls through a pointer whose callee the index knows, by their address."""
        self._callers: dict[int | None, set[int | None]] = defaultdict(set)
        for call in calls:
            self._callers[call.callee].add(call.caller)
            if call.resolved_by:
                self.resolved[call.address] = call
        self.tables = cache(self._tables)
        self.changed_by = cache(self._changed_by)
        self.is_outlined = cache(self._is_outlined)

    def target(self, address: int) -> int:
        """Where a call leads, past a linker's stub."""
        return self.image.stubs.get(address, address)

    def function_at(self, address: int) -> Function | None:
        """The one that holds an address."""
        position = bisect_right(self._starts, address)
        function = self.functions[self._starts[position - 1]] if position else None
        return function if function and address < function.address + function.size else None

    def symbol(self, address: int) -> str | None:
        """The file's own name for a function or an import, still mangled."""
        symbol = self._symbols.get(address)
        return self.image.imports.get(address) or (symbol.name if symbol else None)

    def name(self, address: int) -> str | None:
        """Of the function, the import or the data that starts at an address. The user's name comes first."""
        name = self.image.notes.names.get(address) or self.image.imports.get(address)
        if name is None and address in self.functions:
            name = self.functions[address].name
        name = name or self.symbol(address)
        return name and called_name(demangled(name))

    def data_around(self, address: int) -> tuple[int, int] | None:
        """The start and the size of the named variable that holds an address."""
        position = bisect_right(self._data, (address, 1 << 64))
        start, size = self._data[position - 1] if position else (None, 0)
        return (start, size) if start is not None and address < start + size else None

    def callers(self, callee: int | None) -> list[Function]:
        addresses = self._callers.get(callee, set()) if callee is not None else set()
        return [self.functions[one] for one in self.functions.keys() & addresses if one not in self.image.stubs]

    @cached_property
    def patched_branches(self) -> dict[int, tuple[int, str]]:
        return linux.patched_branches(self.image)

    @cached_property
    def traps(self) -> dict[int, bool]:
        return linux.traps(self.image)

    def _tables(self, function: Function) -> dict[int, list[int]]:
        """The entries of each switch's table, by the address of its jump."""

        def is_code(address: int) -> bool:
            return address in self.functions or (self.function_at(address) is function and not address % 4)

        trace = self._engine.trace(function, depth=0)
        return {
            jump.site: table_entries(self.image, jump.target, jump.site, trace.conditions, is_code)
            for jump in trace.calls
            if jump.site in trace.tables and isinstance(jump.target, Term)
        }

    def _changed_by(self, callee: int | None) -> frozenset[int] | None:
        """The registers that a function with no calls writes. GCC keeps values in the others. None if it may be any."""
        if callee is None:
            return None
        if self.image.imports.get(callee, "").endswith("chkstk_darwin"):
            return frozenset()  # It probes a large frame before the function has used its arguments.
        function = self.functions.get(callee)
        if function is None or function.size > _LARGEST_LEAF or callee in self.image.imports:
            return None
        code = read_code(self.image, function.address, function.size)
        for index, instruction in enumerate(code):
            leaves = not 0 <= 4 * index + instruction.distance < function.size
            if leaves or instruction.flow in (*CALLS, Flow.INDIRECT_JUMP):
                return None
        return frozenset(written.number for instruction in code for written in operands_of(instruction).writes)

    def _is_outlined(self, address: int) -> bool:
        """Whether it is a piece that the compiler cut out of its callers, and so keeps no calling convention."""
        if address in self.image.stubs:
            return False
        if name := self.symbol(address):
            return name.lstrip("_").startswith("OUTLINED_FUNCTION_")
        run = None if address in self.notes else straight_run(self.image, address, self.functions)
        return run is not None and run.is_outlined

    @cached_property
    def _engine(self) -> Engine:
        dead_ends = {*self.dead_ends, *(stub for stub, target in self.image.stubs.items() if target in self.dead_ends)}
        return Engine(self.image, self.functions.values(), dead_ends, _MOST_STEPS)

    @cached_property
    def _starts(self) -> list[int]:
        return sorted(self.functions)

    @cached_property
    def _symbols(self) -> dict[int, Symbol]:
        return {symbol.address: symbol for symbol in reversed(self.image.symbols)}

    @cached_property
    def _data(self) -> list[tuple[int, int]]:
        sizes = {symbol.address: symbol.size for symbol in self.image.symbols if symbol.kind == "data"}
        sizes |= {address: note.size for address, note in self.image.notes.by_address("data").items() if note.size}
        return sorted((address, size) for address, size in sizes.items() if size)


def called_name(whole: str) -> str:
    """Without its parameters, and without the result type that a template's name starts with."""
    name = without_parameters(whole)
    depth = start = 0
    for position, letter in enumerate(name.partition("operator")[0] if name != whole and name.endswith(">") else ""):
        depth += (letter in "<({") - (letter in ">)}")
        if letter == " " and not depth and not name.startswith("const", position + 1):
            start = position + 1
    return name[start:]
