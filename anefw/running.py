"""What the running command may write over: never a file that it has read, and a stranger's only with --force.

Outside a command nothing is remembered: a script may load a file, change it and save it under the same name.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from anefw.errors import blaming


@dataclass
class _Command:
    inputs: set[Path] = field(default_factory=set)
    is_forced: bool = False


_command: ContextVar[_Command | None] = ContextVar("command", default=None)


@contextmanager
def running_command() -> Iterator[None]:
    token = _command.set(_Command())
    try:
        yield
    finally:
        _command.reset(token)


def note_inputs(*paths: Path) -> None:
    """Count files among the command's inputs, which it never writes over."""
    if command := _command.get():
        command.inputs.update(paths)


def read_file(path: Path) -> bytes:
    """Read one of the command's inputs. A failure is an `AnefwError` that names the file."""
    note_inputs(path)
    with blaming(path):
        return path.read_bytes()


def note_force() -> None:
    if command := _command.get():
        command.is_forced = True


def is_input(path: Path) -> bool:
    """Whether an existing file is one of the inputs, under any name or link."""
    command = _command.get()
    return command is not None and any(other.exists() and path.samefile(other) for other in command.inputs)


def is_forced() -> bool:
    command = _command.get()
    return command is not None and command.is_forced


def how_to_force() -> str:
    return "--force" if _command.get() else "force=True"
