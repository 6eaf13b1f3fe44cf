"""Find the function that was asked for, and the findings about its image."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar, cast

import anefw
from anefw import (
    ARM64,
    CodeImage,
    CodeRequest,
    Command,
    CommandCondition,
    CommandField,
    CommandFlow,
    CommandPlan,
    ExternalMethod,
    Finding,
    Function,
    MmioAccess,
    MmioCall,
    MmioPoll,
    UnsupportedError,
    UsageError,
)
from anefw.cli import note
from anefw.code import CodeNames, NoReturn, command_label, find_command
from anefw_symbolic.index.findings import CallRow, Xref
from anefw_symbolic.registers.findings import MmioField, MmioRegister
from anefw_symbolic.sent.findings import SentField
from anefw_symbolic.solver.analyzer import MessageAnalyzer

F = TypeVar("F", bound=Finding)
Found = Mapping[type[Finding], Sequence[Finding]]

_SURVEYED = (
    NoReturn,
    Command,
    ExternalMethod,
    CallRow,
    Xref,
    MmioAccess,
    MmioCall,
    MmioPoll,
    MmioRegister,
    MmioField,
    SentField,
)
_SOLVED = (CommandCondition, CommandField, CommandFlow, CommandPlan)
_QUICKLY_SOLVED = 64 << 10
"""Bytes of code. On the 400 KiB of OP-TEE, the solver takes longer than all other analyzers together."""
_SOLVER_RUN = "SELECT 1 FROM runs WHERE sha256 = :sha256 AND analyzer = :analyzer AND error IS NULL"


@dataclass(frozen=True)
class Subject:
    image: CodeImage
    function: Function
    found: Found
    command: Command | None = None

    @property
    def addresses(self) -> range:
        return range(self.function.address, self.function.address + self.function.size)

    def findings(self, kind: type[F]) -> Sequence[F]:
        """There are none of a kind whose analyzer failed, or was not waited for."""
        return cast("Sequence[F]", self.found.get(kind, ()))


def subject_of(request: CodeRequest) -> Subject:
    """The file is analysed in stages, so that a mistyped name costs only the first."""
    with tempfile.TemporaryDirectory() as folder, anefw.blaming(request.path):
        db = request.db or Path(folder, "findings.db")
        request = replace(request, db=db, base=anefw.base_for(request.path, request.base, db))
        subject = _with_command(request, request.command) if request.command else _with_function(request)
        subject = _knowing(subject, request, _SURVEYED)
        return _knowing(subject, request, _SOLVED) if _waits_for_solver(subject, db) else subject


def _with_function(request: CodeRequest) -> Subject:
    wanted = request.function or ""
    subjects = []
    hint = ""
    for image in _images(request):
        found = _findings(request, image, requires=(Function,))
        names = CodeNames(image, cast("Sequence[Function]", found[Function]))
        if function := names.function(wanted):
            subjects.append(Subject(image, function, found))
        elif not hint and (nearest := names.nearest(wanted)):
            hint = f"; did you mean {nearest}?"
    if not subjects:
        raise UsageError(f"{wanted!r} is not in the view `functions`{hint}")
    if len(subjects) > 1:
        choices = ", ".join(f"{one.function.name} at {one.function.address:#x}" for one in subjects)
        raise UsageError(f"{wanted!r} has matches in {len(subjects)} images: {choices}; give its address")
    return subjects[0]


def _with_command(request: CodeRequest, wanted: str) -> Subject:
    """Its handler, or the dispatcher if it is handled there."""
    analysed = [(image, _findings(request, image, requires=(Function, Command))) for image in _images(request)]
    commands = [command for _, found in analysed for command in cast("Sequence[Command]", found[Command])]
    command = find_command(commands, wanted)
    image, found = next((image, found) for image, found in analysed if command in found[Command])
    functions = {function.address: function for function in cast("Sequence[Function]", found[Function])}
    for address in (command.handler, command.dispatcher):
        if address in functions:
            return Subject(image, functions[address], found, command)
    raise UnsupportedError(f"the code that handles {command_label(command)} is not in this file")


def _waits_for_solver(subject: Subject, db: Path) -> bool:
    """A command's fields come from the solver. A function gets only comments, which are not worth a long wait."""
    if not subject.findings(Command):
        return False
    code_size = sum(len(section.data) for section in subject.image.sections if section.executable)
    if subject.command or code_size <= _QUICKLY_SOLVED:
        return True
    if anefw.query(_SOLVER_RUN, {"sha256": subject.image.source.sha256, "analyzer": MessageAnalyzer.name}, db=db):
        return True
    note("the solver's comments are left out; for them, `anefw analyze` the file and give its --db")
    return False


def _images(request: CodeRequest) -> list[CodeImage]:
    loaded = anefw.load_all(
        [request.path], generation=request.generation, base=request.base, environment=request.environment
    )
    code = (image for _, image in loaded if isinstance(image, CodeImage))
    images = {image.id: image for image in code if image.architecture == ARM64 and not image.background}
    if not images:
        raise UnsupportedError("it holds no arm64 code; if it is raw code, give --base")
    return list(images.values())


def _knowing(subject: Subject, request: CodeRequest, kinds: Sequence[type[Finding]]) -> Subject:
    return replace(subject, found={**subject.found, **_findings(request, subject.image, optional=kinds)})


def _findings(
    request: CodeRequest,
    image: CodeImage,
    *,
    requires: Sequence[type[Finding]] = (),
    optional: Sequence[type[Finding]] = (),
) -> Found:
    context = anefw.context_for(
        request.path,
        image,
        requires,
        optional=optional,
        db=request.db,
        environment=request.environment,
        generation=request.generation,
        base=request.base,
    )
    return context.required
