"""Search an image for dispatchers, one function at a time. What fails or runs out in one is a gap there."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from anefw import AnalysisGap, Function
from anefw.code import NoteKey, contained
from anefw_symbolic.commands import rows
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.dispatchers import suspect_of
from anefw_symbolic.commands.names import NameTables
from anefw_symbolic.commands.rules import judge
from anefw_symbolic.commands.selectors import selectors
from anefw_symbolic.commands.sieve import may_dispatch
from anefw_symbolic.commands.suspects import Suspect
from anefw_symbolic.engine.budget import OutOfSteps

_LOST = "any commands that it dispatches"

# They are read from the whole image, and so are the same for each of its parts.
_tables_of = lru_cache(maxsize=1)(NameTables)


class Search:
    def __init__(self, code: Code, max_steps: int) -> None:
        self._code = code
        self._max_steps = max_steps
        self._tables = _tables_of(code)
        self._dispatchers: list[rows.Dispatcher] = []
        self._candidates: list[rows.Candidate] = []
        self._gaps: dict[AnalysisGap, None] = {}

    def through(self, functions: Iterable[Function]) -> list[AnalysisGap | rows.Dispatcher | rows.Candidate]:
        for function in functions:
            with self._local_to(function):
                self._search(function)
        return [*self._gaps, *self._dispatchers, *self._candidates]

    def _search(self, function: Function) -> None:
        note = self._code.image.notes.get(NoteKey("dispatcher", function.address))
        is_accepted = note is not None and note.verdict == "accept"
        if not is_accepted and not may_dispatch(self._code, function):
            return
        suspects = []
        for selector in selectors(self._code, function, self._max_steps):
            with self._local_to(function):  # Its other switches do not depend on this one.
                if suspect := suspect_of(self._code, self._tables, function, selector, self._max_steps):
                    suspects.append(suspect)
        widest = max(suspects, key=lambda suspect: len(suspect.cases), default=None)
        for suspect in suspects:
            suspect.siblings = [other for other in suspects if other is not suspect]
            with self._local_to(function):
                self._judge(suspect, is_accepted=is_accepted and suspect is widest)
            suspect.siblings = ()  # Without the cycle, its paths are freed at once.

    def _judge(self, suspect: Suspect, *, is_accepted: bool) -> None:
        verdict = judge(suspect)
        if verdict.basis or is_accepted:
            self._dispatchers.append(rows.dispatcher(suspect, verdict.basis or "notes"))
        else:
            self._candidates.append(rows.candidate(suspect, verdict))

    @contextmanager
    def _local_to(self, function: Function) -> Iterator[None]:
        report = self._gaps.setdefault
        with contained(report, function=function.name, address=function.address, size=function.size, lost=_LOST):
            try:
                yield
            except OutOfSteps:
                report(
                    AnalysisGap(
                        function=function.name,
                        address=function.address,
                        size=function.size,
                        cause="budget",
                        detail=f"the steps ran out, so {_LOST} are missing",
                    )
                )
