"""Remember the files that the running command has read, so that it writes over none of them.

Outside a command nothing is remembered: a script may load a file, change it and save it under the same name.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_inputs: ContextVar[set[Path] | None] = ContextVar("inputs", default=None)


@contextmanager
def tracking_inputs() -> Iterator[None]:
    token = _inputs.set(set(_inputs.get() or ()))
    try:
        yield
    finally:
        _inputs.reset(token)


def note_inputs(*paths: Path) -> None:
    if (inputs := _inputs.get()) is not None:
        inputs.update(paths)


def is_input(path: Path) -> bool:
    """Whether an existing file is one of the inputs, under any name or link."""
    return any(other.exists() and path.samefile(other) for other in _inputs.get() or ())
