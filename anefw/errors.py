"""The failures that anefw explains to its user, instead of showing a traceback."""


class AnefwError(Exception):
    """An input, or the place for an output, is at fault. The command line exits with 1."""


class UsageError(AnefwError):
    """The request itself is wrong, whatever the inputs hold. The command line exits with 2."""


class FormatError(AnefwError):
    """Bytes that claim a format break its rules at `offset`."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, offset)
        self.cause = cause
        self.offset = offset

    def __str__(self) -> str:
        return f"at offset {self.offset:#x}: {self.cause}"


class UnsupportedError(AnefwError):
    """The input may be sound, but it uses something that anefw does not model."""
