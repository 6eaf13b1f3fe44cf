"""What the symbolic analysis found out about an image, looked up by address."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import TypeVar

from anefw import CodeImage, Command, CommandCondition, CommandPlan, Context, Finding, Function, MmioAccess, MmioPoll
from anefw.code import CodeNames, NoReturn, never_returning

FOR_RUNNING = (Function, NoReturn, MmioAccess, MmioPoll)
REQUIRED = (*FOR_RUNNING, Command)
FOR_SENDING = (CommandPlan, CommandCondition)

F = TypeVar("F", bound=Finding)


class Knowledge:
    """Without a context, it knows only the image's symbols and notes."""

    def __init__(self, image: CodeImage, context: Context | None = None) -> None:
        def found(kind: type[F]) -> Sequence[F]:
            return context.findings(kind) if context and kind in context.required else ()

        self.is_analysed = context is not None and MmioAccess in context.required
        self.commands = found(Command)
        self.plans, self.conditions = found(CommandPlan), found(CommandCondition)
        self.sites = {site.address: site for site in found(MmioAccess) if site.origin == "symbolic"}
        self.polls: dict[int, list[MmioPoll]] = defaultdict(list)
        for poll in found(MmioPoll):
            self.polls[poll.instruction].append(poll)
        self.names = CodeNames(image, found(Function))
        self._dead_ends = found(NoReturn) if context and NoReturn in context.required else None
        self._functions = {s.address: (s.demangled, s.size) for s in image.symbols if s.kind == "function"}
        self._functions |= {function.address: (function.name, function.size) for function in found(Function)}
        for address, note in image.notes.by_address("function").items():
            if note.name and not note.import_name and not found(Function):
                self._functions[address] = (note.name, len(self.body_of(address)))
        self._starts = sorted(self._functions)
        self._image = image
        self.function_starts = self._functions.keys()

    @cached_property
    def dead_ends(self) -> set[int]:
        """The functions and imports that never return. Without the analysis, symbols say where the functions are."""
        if self._dead_ends is not None:
            return {function.address for function in self._dead_ends}
        return {function.address for function in never_returning(self._image, self._bodies())}

    def _bodies(self) -> Iterator[range]:
        """A function of unknown size runs up to the next."""
        starts = sorted({*self._starts, *self._image.function_starts})
        for start, following in zip_longest(starts, starts[1:]):
            if section := self._image.section_at(start):
                yield self.body_of(start) or range(start, min(following or section.end, section.end))

    def body_of(self, function: int) -> range:
        """The addresses of its code, if its size is known."""
        _, size = self._functions.get(function, ("", 0))
        return range(function, function + size)

    def function_at(self, address: int) -> tuple[str, int] | None:
        """Its name and start."""
        if (after := bisect_right(self._starts, address)) and self._image.section_at(address):
            name, size = self._functions[start := self._starts[after - 1]]
            if not size or address < start + size:
                return name, start
        return None

    def describe(self, address: int) -> str:
        if (function := self.function_at(address)) is None:
            return self._image.imports.get(address, f"{address:#x}")
        name, start = function
        return name if address == start else f"{name}+{address - start:#x}"
