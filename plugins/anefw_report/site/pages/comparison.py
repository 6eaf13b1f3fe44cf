"""Two generations side by side: what moved, changed its width, appeared and vanished."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from anefw.spec import Field
from anefw_report.site.blocks import (
    Block,
    Code,
    Hit,
    Lines,
    Link,
    Page,
    Paragraph,
    Quiet,
    Table,
    Tag,
    Text,
    joined,
    section,
)
from anefw_report.site.catalog import Catalog, slug
from anefw_report.site.figures.bits import bits_text
from anefw_report.site.registers import Chip, Register

Place = tuple[Register, Field]

_CHANGES = ("moved", "widened", "narrowed", "recoded", "appeared", "vanished")
_KEY = (
    "Fields are matched by their role, or else by their name. Recoded means another type, unit or numbering. "
    "A field that appeared or vanished is known in only one spec: the other chip may still have it."
)


def chooser(catalog: Catalog) -> Table:
    generations = catalog.with_specs
    rows = [
        (catalog.title(one), *(" " if one == other else Link("compare", _path(one, other)) for other in generations))
        for one in generations
    ]
    return Table(("", *map(catalog.title, generations)), rows if len(rows) > 1 else [])


def comparison_pages(catalog: Catalog, chips: Sequence[Chip], parent: Link) -> Iterator[Page]:
    for old, new in combinations((chip for chip in chips if chip.generation in catalog.with_specs), 2):
        titles, pairs = (catalog.title(old.generation), catalog.title(new.generation)), list(_pairs(old, new))
        counts = dict.fromkeys(_CHANGES, 0)
        rows: dict[str, list[tuple[Text, ...]]] = defaultdict(list)
        for before, after in pairs:
            if (changes := _changes(before, after)) and (place := after or before):
                register, field = place
                name = Lines(
                    [Code(f"{register.title}.{field.name}"), Quiet(f"role {field.role}") if field.role else None]
                )
                rows[register.block].append((name, joined(map(Tag, changes), " "), cell(before), cell(after)))
                counts |= {change: counts[change] + 1 for change in changes}
        summary = Table((*_CHANGES, "the same"), [(*counts.values(), len(pairs) - sum(map(len, rows.values())))])
        blocks: list[Block] = [summary, Paragraph(_KEY)]
        blocks += [
            part for block, own in rows.items() for part in section(block, Table(("Field", "Change", *titles), own))
        ]
        title = " against ".join(titles)
        yield Page(_path(old.generation, new.generation), title, blocks, [parent], [Hit(title, "compare two chips")])


def cell(place: Place | None) -> Text:
    if place is None:
        return " "
    register, field = place
    text = f"{'header ' * field.in_header}{field.address:#x} [{bits_text(field.lsb, field.width)}]"
    return Link(text, register.link.page, register.link.anchor)


def _path(*generations: str) -> str:
    return "compare/" + "--".join(map(slug, sorted(generations)))


def _pairs(old: Chip, new: Chip) -> Iterator[tuple[Place | None, Place | None]]:
    def name(place: Place) -> object:
        return place[0].space, place[0].title, place[1].name

    before, after = ([(r, field) for r in chip.registers for field in r.fields] for chip in (old, new))
    roles = {field.role for _, field in before} & {field.role for _, field in after} - {None}

    def key(place: Place) -> object:
        return place[1].role if place[1].role in roles else name(place)

    left = {key(place): place for place in before}
    yield from ((left.pop(key(place), None), place) for place in after)
    yield from ((place, None) for place in left.values())


def _changes(before: Place | None, after: Place | None) -> list[str]:
    if not before or not after:
        return ["appeared" if after else "vanished"]
    old, new = before[1], after[1]
    codes = {name: code for code, name in old.enum.items()}
    is_renumbered = any(
        old.enum.get(code, name) != name or codes.get(name, code) != code for code, name in new.enum.items()
    )
    found = {
        "moved": (old.in_header, old.address, old.lsb) != (new.in_header, new.address, new.lsb),
        "widened": new.width > old.width,
        "narrowed": new.width < old.width,
        "recoded": is_renumbered or (old.type, old.scale, old.bias) != (new.type, new.scale, new.bias),
    }
    return [change for change, holds in found.items() if holds]
