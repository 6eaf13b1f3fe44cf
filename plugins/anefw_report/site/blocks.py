"""What a page is made of, in no particular markup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")

CHIP_RANK, REGISTER_RANK, OTHER_RANK = range(3)
"""The order in which the search lists its hits."""


class Code(NamedTuple):
    text: str


class Quiet(NamedTuple):
    text: str


class Tag(NamedTuple):
    """A label such as an evidence level. `style` picks its colour."""

    text: str
    style: str = ""


class Link(NamedTuple):
    text: str
    page: str
    """Its path in the site, without a suffix."""
    anchor: str = ""


class Lines(NamedTuple):
    lines: "Sequence[Text]"


Text: TypeAlias = "str | int | float | Code | Quiet | Tag | Link | Lines | list[Text] | None"


class Heading(NamedTuple):
    text: str
    anchor: str = ""
    level: int = 2


class Paragraph(NamedTuple):
    text: Text


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Text]]
    anchors: Sequence[str] = ()
    """One for each row, if links lead to them."""


class Facts(NamedTuple):
    """Names and values, of which those that are None are left out."""

    values: dict[str, Text]


class Figure(NamedTuple):
    title: str
    width: int
    height: int
    shapes: str
    narrow: "Figure | None" = None
    """What a phone shows in its place."""


Block = Heading | Paragraph | Table | Facts | Figure


class Hit(NamedTuple):
    """Something that the search finds."""

    name: str
    detail: str
    anchor: str = ""
    rank: int = OTHER_RANK


class Page(NamedTuple):
    path: str
    title: str
    blocks: Sequence[Block]
    parents: Sequence[Link] = ()
    hits: Sequence[Hit] = ()
    keywords: str = ""
    """More words by which each of its hits is found."""


def section(title: str, *blocks: Block | None, intro: Text = None) -> list[Block]:
    """Nothing at all, if there is nothing to show."""
    shown = [block for block in blocks if block and not (isinstance(block, Table) and not block.rows)]
    lead = [Paragraph(intro)] if intro else []
    return [Heading(title, title.lower().replace(" ", "-")), *lead, *shown] if shown else []


def evidence(level: str | None) -> Tag | None:
    return Tag(level, level) if level else None


def hexadecimal(number: int | None) -> Code | None:
    return None if number is None else Code(f"{number:#x}")


def joined(items: Iterable[Text], separator: str = ", ", most: int | None = None) -> list[Text]:
    listed = list(items)
    parts: list[Text] = [part for item in listed[:most] for part in (separator, item)][1:]
    return [*parts, Quiet(f" and {len(listed) - most:,} more")] if most and len(listed) > most else parts


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def number_text(number: float) -> str:
    return f"{number:,}" if isinstance(number, int) else f"{number:,.0f}" if 1e3 <= number < 1e12 else f"{number:.3g}"


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
