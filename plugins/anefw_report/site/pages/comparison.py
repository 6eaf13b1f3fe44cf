"""Two generations side by side: what moved, changed its width, appeared and vanished."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from anefw_report.site.blocks import (
    Block,
    Code,
    Facts,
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
from anefw_report.site.pages.field_pairs import Place, field_pairs
from anefw_report.site.registers import Chip

_CHANGES = ("moved", "renamed", "widened", "narrowed", "recoded", "appeared", "vanished")
_KEY = (
    "Fields are matched by their role, or else by their name in their register or block. "
    "Recoded means another type, unit or numbering. "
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
        titles, pairs = (catalog.title(old.generation), catalog.title(new.generation)), list(field_pairs(old, new))
        counts = dict.fromkeys(_CHANGES, 0)
        rows: dict[str, list[tuple[Text, ...]]] = defaultdict(list)
        for before, after in pairs:
            if (changes := _changes(before, after)) and (place := after or before):
                row = (_names(place, before), joined(map(Tag, changes), " "), _side(before), _side(after))
                rows[place[0].block].append(row)
                counts |= {change: counts[change] + 1 for change in changes}
        counts["the same"] = len(pairs) - sum(map(len, rows.values()))
        blocks: list[Block] = [Facts({name.capitalize(): count for name, count in counts.items()}), Paragraph(_KEY)]
        for block, own in rows.items():
            blocks += section(block, Table(("Field", "Change", *titles), own, stacks=True))
        title = " against ".join(titles)
        yield Page(_path(old.generation, new.generation), title, blocks, [parent], [Hit(title, "compare two chips")])


def cell(place: Place | None) -> Text:
    if place is None:
        return " "
    register, field = place
    text = f"{'header ' * field.in_header}{field.address:#x} [{bits_text(field.lsb, field.width)}]"
    return Link(text, register.link.page, register.link.anchor)


def _side(place: Place | None) -> Text:
    return cell(place) if place else Quiet("not known")


def _path(*generations: str) -> str:
    return "compare/" + "--".join(map(slug, sorted(generations)))


def _full_name(place: Place) -> str:
    register, field = place
    return f"{register.title}.{field.name}"


def _names(place: Place, before: Place | None) -> Text:
    lines: list[Text] = [Code(_full_name(place))]
    if before and _full_name(before) != _full_name(place):
        lines.append([Quiet("was "), Code(_full_name(before))])
    if role := place[1].role:
        lines.append(Quiet(f"role {role}"))
    return Lines(lines)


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
        "renamed": old.name != new.name or (before[0].title != after[0].title and old.address == new.address),
        "widened": new.width > old.width,
        "narrowed": new.width < old.width,
        "recoded": is_renumbered or (old.type, old.scale, old.bias) != (new.type, new.scale, new.bias),
    }
    return [change for change, holds in found.items() if holds]
