"""The generations side by side."""

from collections.abc import Sequence

from anefw.spec import ROLES, Field
from anefw_report.site.blocks import (
    Code,
    Heading,
    Hit,
    Lines,
    Page,
    Paragraph,
    Table,
    Tag,
    Text,
    evidence,
    section,
)
from anefw_report.site.catalog import Catalog, grouped, slug
from anefw_report.site.pages.chip import fields_by_evidence
from anefw_report.site.pages.comparison import cell, chooser
from anefw_report.site.pages.register_blocks import LEVELS
from anefw_report.site.registers import Chip, Register

_KEY: Text = [
    "A field's role says what it means in every generation. Each cell gives the address and bits that have the role. ",
    Tag("changed"),
    " marks another width, type, scale or numbering than in the last generation that has it. An empty cell means that "
    "no such field is known, not that there is none.",
]


def coverage(catalog: Catalog, chips: Sequence[Chip]) -> Table:
    rest = "WHERE image IN (SELECT image FROM images WHERE NOT synthetic)"
    programs = grouped(catalog.select("programs", rest=rest), "generation")
    rows = []
    for chip in chips:
        own = programs.get(chip.generation, [])
        tasks, set_bits, named = (sum(row[name] for row in own) for name in ("tasks", "set_bits", "named_set_bits"))
        real = sum(sample.kind == "program" for sample in catalog.real.get(chip.generation, ()))
        rows.append(
            (
                catalog.chip_link(chip.generation),
                sum(
                    len(register.addresses) for register in chip.registers if register.name and register.space == "task"
                ),
                *fields_by_evidence(chip.registers),
                real,
                tasks if own or not real else None,
                f"{named / set_bits:.1%}" if set_bits else "unknown",
            )
        )
    counts = ("Task registers", "Fields: hardware", *LEVELS[1:], "Real programs", "Tasks")
    return Table(("Generation", *counts, "Set bits that have a name"), rows)


def generations_page(catalog: Catalog, chips: Sequence[Chip]) -> Page:
    described = [chip for chip in chips if chip.generation in catalog.with_specs]
    places = [
        {field.role: (register, field) for register in chip.registers for field in register.fields if field.role}
        for chip in described
    ]
    roles = sorted({role for own in places for role in own})
    blocks = [
        *section("Coverage", coverage(catalog, chips), intro="The fields of an array of registers count once."),
        *section("Compare two chips", chooser(catalog)),
        Heading("Fields by role", "roles"),
        Paragraph(_KEY),
    ]
    columns = ("Role", *(catalog.title(chip.generation) for chip in described))
    for group in dict.fromkeys(role.partition(".")[0] for role in roles):
        own = [role for role in roles if role.startswith(f"{group}.")]
        rows = [(Code(role), *_cells([place.get(role) for place in places])) for role in own]
        blocks += section(group, Table(columns, rows, [slug(role) for role in own]))
    return Page(
        "generations", "Generations", blocks, hits=[Hit(r, f"role: {ROLES.get(r, '')}", slug(r)) for r in roles]
    )


def _cells(places: Sequence[tuple[Register, Field] | None]) -> list[Text]:
    cells: list[Text] = []
    earlier = None
    for place in places:
        if place is None:
            cells.append(" ")
            continue
        field = place[1]
        coding = field.width, field.type, field.scale, field.bias, field.enum
        mark = Tag("changed") if earlier not in (None, coding) else None
        cells.append(Lines([cell(place), evidence(field.evidence), mark]))
        earlier = coding
    return cells
