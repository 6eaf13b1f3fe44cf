"""The MMIO lines of the m1n1 hypervisor's logs. docs/traces.md shows each form."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from anefw import Lint
from anefw_trace.lines import Data, Piece, numbered_lines, unreadable

_HEX = "0x[0-9a-fA-F]{1,16}"
_MARK = re.compile(r"MMIO: +[RW]\.")
_ACCESS = re.compile(
    rf"""(?P<width>1|2|4|8|16|32|64) [ +]+
    (?: (?P<physical>{_HEX}) (?: \s+ \( (?P<device>[^,]{{0,200}}), \s+ offset \s+ (?P<offset>{_HEX}) \) )?
      | (?P<name>[A-Za-z_][\w.\[\]]{{0,200}}) )
    \s+ = \s+ (?P<value>0x[0-9a-fA-F]+) (?!\w)""",
    re.VERBOSE,
)
# The counter stands before the CPU; the program counter, or the tracer's name, after it.
_PREFIX = re.compile(
    rf"(?:(?:\[(?P<ticks>{_HEX})\]\ ?)?\[cpu\d+\]\ ?)?(?:\[(?:(?P<pc>{_HEX})|(?P<tracer>[A-Za-z_][^\]\s]*))\]\ *)?$"
)
_LONGEST_PREFIX = 200


class Access(NamedTuple):
    line: int
    direction: Literal["read", "write"]
    width: int
    value: int
    physical: int | None
    device: str | None
    offset: int | None
    """In the device."""
    name: str | None
    """The tracer's name for the register. Such a line has no address."""
    pc: int | None
    ticks: int | None

    @property
    def register(self) -> str:
        if self.offset is not None:
            return f"{self.device}+{self.offset:#x}"
        return f"{self.physical:#x}" if self.physical is not None else f"{self.device or ''} {self.name}".lstrip()


def read(data: Data, piece: Piece | None = None) -> Iterator[Access | Lint]:
    """Yield each access, and a lint for each that is damaged. Other lines are passed over."""
    for number, line in numbered_lines(data, piece):
        # Where a line break was lost, one line holds several.
        for mark in _MARK.finditer(line):
            yield _access(number, line, mark) or unreadable(number, line[max(mark.start() - 50, 0) : mark.end() + 150])


def _access(number: int, line: str, mark: re.Match[str]) -> Access | None:
    body = _ACCESS.match(line, mark.end())
    if not body:
        return None
    prefix = _PREFIX.search(line, max(mark.start() - _LONGEST_PREFIX, 0), mark.start())
    assert prefix  # All its parts are optional.
    width, value = int(body["width"]), int(body["value"], 16)
    physical, offset = _number(body["physical"]), _number(body["offset"])
    if value >> 8 * width or (offset or 0) > min(physical or 0, (1 << 63) - 1):
        return None
    return Access(
        number,
        "write" if mark[0][-2] == "W" else "read",
        width,
        value,
        physical,
        body["device"] or prefix["tracer"],
        offset,
        body["name"],
        _number(prefix["pc"]),
        _number(prefix["ticks"]),
    )


def _number(text: str | None) -> int | None:
    return None if text is None else int(text, 16)
