"""Comments and definitions, laid out as the Linux kernel does."""

import re
from collections.abc import Iterator
from textwrap import wrap

from anefw.cli import printable

_WIDTH = 100
_VALUE_COLUMN, _REMARK_COLUMN = 64, 88
# What would end a comment, start one inside it, or make a trigraph.
_ACTIVE_PAIR = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)")


def comment(*paragraphs: str, indent: int = 0) -> Iterator[str]:
    """Any text stays inside it. A backslash that joins two lines is harmless, since each starts with a space."""
    lines = [line for text in paragraphs for line in wrap(_inert(text), _WIDTH - 6, break_on_hyphens=False) or [""]]
    if len(lines) == 1:
        yield f"/* {' ' * indent}{lines[0]} */\n"
    else:
        yield from ("/*\n", *(f" * {' ' * indent}{line}".rstrip() + "\n" for line in lines), " */\n")


def define(name: str, value: str, remark: str = "", indent: int = 0) -> str:
    line = _tabbed(f"#define {' ' * indent}{name}", _VALUE_COLUMN) + value
    return f"{_tabbed(line, _REMARK_COLUMN)}/* {_inert(remark)} */\n" if remark else f"{line}\n"


def mask(lsb: int, width: int) -> str:
    wide = "_ULL" if lsb + width > 32 else ""
    return f"BIT{wide}({lsb})" if width == 1 else f"GENMASK{wide}({lsb + width - 1}, {lsb})"


def number(value: int) -> str:
    if value < 0:
        return f"({value:#x}LL)"
    return f"{value:#x}ULL" if value >> 32 else f"{value:#x}"


def _inert(text: str) -> str:
    return _ACTIVE_PAIR.sub(" ", printable(text))


def _tabbed(text: str, column: int) -> str:
    return text + "\t" * max((column - len(text.expandtabs()) + 7) // 8, 1)
