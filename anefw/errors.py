"""The failures that anefw explains to its user, instead of showing a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class AnefwError(Exception):
    """An input, or the place for an output, is at fault. The command line exits with 1."""

    path: str | None = None
    """The file at fault, set by whichever caller knows it."""

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message

    @property
    def message(self) -> str:
        return super().__str__()

    @property
    def lines(self) -> list[str]:
        """As the command line prints it. A line break in a name does not start another."""
        return [str(self)]


class UsageError(AnefwError):
    """The request itself is wrong, whatever the inputs hold. The command line exits with 2."""


class ShapeError(UsageError):
    """A model leaves a size open, or has no input or axis with the name `unknown` that a shape is given for."""

    def __init__(self, message: str, unknown: str | None = None) -> None:
        super().__init__(message)
        self.unknown = unknown


class FormatError(AnefwError):
    """Bytes that claim a format break its rules at `offset`."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, offset)
        self.cause = cause
        self.offset = offset

    @property
    def message(self) -> str:
        return f"at offset {self.offset:#x}: {self.cause}"


class UnsupportedError(AnefwError):
    """The input may be sound, but it uses something that anefw does not model."""


class NoEffectWarning(UserWarning):
    """An argument changed nothing. On the command line that is an error, with exit code 2."""


def describe_failure(error: BaseException) -> str:
    """One line for any exception. An unexpected one gets its type, and the line that raised it."""
    if isinstance(error, AnefwError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    in_text = isinstance(error, SyntaxError)
    where = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames and not in_text else ""
    return f"{type(error).__name__}: {error}{where}"


@contextmanager
def blaming(path: Path | str) -> Iterator[None]:
    """Name the file in any error from within."""
    try:
        try:
            yield
        except OSError as error:
            raise AnefwError(describe_failure(error)) from None
        except MemoryError:
            raise AnefwError("there is not enough memory") from None
    except AnefwError as error:
        error.path = error.path or str(path)
        raise
