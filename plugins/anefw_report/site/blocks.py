"""What a page is made of, in no particular markup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")

CHIP_RANK, REGISTER_RANK, OTHER_RANK = range(3)
"""The order in which the search lists its hits."""
_MOST_FOLDED = 200
"""The items that "and 3 more" opens to. It keeps a page small where one table serves 20,000 tasks."""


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


class Folded(NamedTuple):
    """Text that opens at a click on its summary."""

    summary: str
    content: "Text"


class Share(NamedTuple):
    """A part of a whole, from 0 to 1."""

    part: float
    largest: float
    """The part that fills the bar."""

    @property
    def text(self) -> str:
        return f"{self.part:.1%}"


Text: TypeAlias = "str | int | float | Code | Quiet | Tag | Link | Lines | Folded | Share | list[Text] | None"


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
    stacks: bool = False
    """Whether a phone shows each row as a card, with every cell in sight. Otherwise the table scrolls."""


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


class HexDump(NamedTuple):
    data: bytes


Block = Heading | Paragraph | Table | Facts | Figure | HexDump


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
    """Those after the first `most` are folded away."""
    listed = list(items)
    parts: list[Text] = [part for item in listed[:most] for part in (separator, item)][1:]
    if not most or len(listed) <= most:
        return parts
    rest = listed[most:]
    content = joined(rest[:_MOST_FOLDED], separator)
    if len(rest) > _MOST_FOLDED:
        content.append(Quiet(f" and {len(rest) - _MOST_FOLDED:,} that only the knowledge base lists"))
    return [*parts, " ", Folded(f"and {len(rest):,} more", content)]


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def number_text(number: float) -> str:
    if isinstance(number, int):
        return f"{number:,}"
    return f"{number:,.0f}" if 1e3 <= number < 1e12 else f"{number:.3g}"


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
