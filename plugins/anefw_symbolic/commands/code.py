"""Questions about an image's code and data, each answered once."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property, lru_cache

from anefw import CodeImage, Function, demangled
from anefw.arm64 import CALLS, Flow, Instruction
from anefw.code import Vtables
from anefw_symbolic.engine.executor import engine_for
from anefw_symbolic.engine.terms import Term
from anefw_symbolic.engine.trace import Trace
from anefw_symbolic.instructions import call_sites, is_table_jump, read_code
from anefw_symbolic.linux import device_reads
from anefw_symbolic.parts import KeptBetweenParts
from anefw_symbolic.strings import references

_RECORD_SIZE = 48
_LOOKUP_SIZE = 80 * 4
_TRACE_STEPS = 500_000
# Traces are large, and one is seldom wanted again once the search has moved on.
_REMEMBERED_TRACES = 128
_POINTER_STORES = ("str x, [x]", "str x, [x, #]")

MONITOR_CALLS = ("smc", "hvc")


class Code:
    def __init__(self, image: CodeImage, functions: Sequence[Function], dead_ends: Container[int]) -> None:
        self.image = image
        self.functions = {function.address: function for function in functions}
        self._engine = engine_for(image, functions, dead_ends, _TRACE_STEPS)
        self._trace = lru_cache(_REMEMBERED_TRACES)(self._engine.trace)
        self._lookups: dict[int, bool] = {}

    def instructions(self, function: Function) -> tuple[Instruction, ...]:
        return read_code(self.image, function.address, function.size)

    def trace(self, function: Function) -> Trace:
        return self._trace(function)

    def own_trace(self, function: Function) -> Trace:
        """Quicker, since only outlined callees are followed."""
        return self._trace(function, depth=0)

    def is_switch(self, function: Function, site: int) -> bool:
        index = (site - function.address) // 4
        return 0 <= index < function.size // 4 and is_table_jump(self.instructions(function), index)

    def is_outlined(self, address: int) -> bool:
        run = self._engine.run_at(address)
        if run is None:
            return False
        has_one_use = len(self.call_sites.get(address, ())) == 1
        if run.is_outlined:
            # A handler whose own end is outlined breaks the calling convention too. What is outlined has several uses.
            return not (has_one_use and run.code[-1].flow is Flow.JUMP)
        # The forming of a first argument keeps the convention, as a function that returns an address.
        return not has_one_use and [instruction.mnemonic for instruction in run.code] == ["adrp", "add", "ret"]

    def name(self, address: int) -> str:
        function = self.functions.get(address)
        return function.name if function else demangled(self.image.imports.get(address, f"sub_{address:x}"))

    def can_run(self, address: int) -> bool:
        section = self.image.section_at(address)
        is_code = section is not None and section.executable and address % 4 == 0
        return address in self.image.imports or (address != 0 and is_code)

    def constant(self, address: int, width: int, *, indexed: bool = False) -> int | None:
        """What a load gives. Pointers and tables count as constant even where they could be written."""
        section = self.image.section_at(address)
        if section is None or width > 8 or address - section.address >= len(section.data):
            return None
        if indexed or not section.writable or address in self.image.pointers or self.is_beside_function(address):
            return self.image.read_integer(address, width)
        return None

    def is_beside_function(self, address: int, ahead: int = _RECORD_SIZE) -> bool:
        """Whether data could be in one record with a function pointer."""
        nearest = bisect_left(self.function_slots, address - _RECORD_SIZE)
        return any(slot < address + ahead for slot in self.function_slots[nearest : nearest + 1])

    def is_stub(self, function: Function) -> bool:
        """Whether it is the linker's, and only jumps to another."""
        return (
            function.address in self.image.stubs or function.address in self.image.imports or function.section == ".plt"
        )

    def is_small_leaf(self, address: int) -> bool:
        function = self.functions.get(address)
        if function is None or function.size > _LOOKUP_SIZE or self.is_stub(function):
            return False
        return not any(instruction.flow in CALLS for instruction in self.instructions(function))

    def is_lookup(self, address: int) -> bool:
        """Whether a function is small, calls nothing and writes only to its stack."""
        if address not in self._lookups:
            trace = self.trace(self.functions[address]) if self.is_small_leaf(address) else Trace()
            self._lookups[address] = bool(trace.returned) and not any(access.is_write for access in trace.accesses)
        return self._lookups[address]

    def returns(self, address: int) -> bool:
        """False for a panic, which the code after a call to it has nothing to do with."""
        return address not in self._engine.dead_ends

    def is_device_read(self, word: Term) -> bool:
        """Whether it is what Linux's `readl` or one of its kin returns."""
        return word.op == "load" and word.info[0] in self.device_reads

    @cached_property
    def vtables(self) -> Vtables:
        return Vtables(self.image, self.functions, self.users)

    @cached_property
    def device_reads(self) -> set[int]:
        return device_reads(self.image)

    @cached_property
    def function_slots(self) -> list[int]:
        return sorted(slot for slot, target in self.image.pointers.items() if target in self.functions)

    @cached_property
    def users(self) -> dict[int, list[Function]]:
        """The functions that take each address."""
        users = defaultdict(list)
        for function in self.functions.values():
            for target in {mention.target for mention in references(self.image, function, self._engine.dead_ends)[0]}:
                users[target].append(function)
        return dict(users)

    @cached_property
    def setters(self) -> dict[int, list[Function]]:
        """The functions that store a pointer in each global without taking its address: `adrp`, and then `str`."""
        setters = defaultdict(list)
        for function in self.functions.values():
            pages: dict[int, int] = {}
            for index, instruction in enumerate(self.instructions(function)):
                if instruction.form in _POINTER_STORES and instruction.rn in pages:
                    setters[pages[instruction.rn] + instruction.immediate].append(function)
                elif (page := instruction.named_address(function.address + 4 * index)) is not None:
                    pages[instruction.rd] = page
        return dict(setters)

    @cached_property
    def taken(self) -> set[int]:
        """The addresses that code or data holds."""
        return {*self.users, *self.image.pointers.values()}

    @cached_property
    def referenced(self) -> set[int]:
        """Those, and the addresses of symbols."""
        return {*self.taken, *(symbol.address for symbol in self.image.symbols)}

    @cached_property
    def call_sites(self) -> dict[int, list[Function]]:
        return call_sites(self.image, self.functions.values())

    def callers(self, function: Function) -> list[Function]:
        return list(dict.fromkeys(self.call_sites.get(function.address, ())))


code_for = KeptBetweenParts(Code)
