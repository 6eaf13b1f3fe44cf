"""How arm64 functions are called (AAPCS64), and which of their results are errors."""

ARGUMENT_REGISTERS = range(8)
CALLER_SAVED = range(19)
CALLEE_SAVED = range(19, 30)
LINK = 30

_IOKIT_ERRORS = range(0xE0000000, 0xE0010000)
# GlobalPlatform's errors lie among the small negative numbers that Linux and most C code return.
_NEGATIVE_ERRORS = range(0xFFFF0000, 1 << 32)
_SIGN_EXTENSIONS = (0, 0xFFFFFFFF)


def error_results() -> tuple[range, ...]:
    """The values of w0 that are taken for errors: IOKit's, GlobalPlatform's, and the small negative numbers."""
    return _IOKIT_ERRORS, _NEGATIVE_ERRORS


def is_error_result(value: int) -> bool:
    """Whether a register that holds this value holds an error, of 32 bits or extended to 64."""
    upper, lower = divmod(value, 1 << 32)
    return upper in _SIGN_EXTENSIONS and any(lower in errors for errors in error_results())
