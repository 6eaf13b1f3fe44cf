"""The first page, and the lists of samples."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from anefw_report.site.blocks import (
    Code,
    Link,
    Page,
    Paragraph,
    Table,
    Text,
    chunks,
    counted,
    evidence,
    joined,
    section,
)
from anefw_report.site.catalog import Catalog, Sample, grouped, short_names, without_folders
from anefw_report.site.pages.generations import coverage
from anefw_report.site.pages.sample import own_hit
from anefw_report.site.pages.tasks import name_of_work
from anefw_report.site.pages.verifier import FROM_VERIFIER
from anefw_report.site.registers import Chip

HOME = Link("ANE manual", "index")
GENERATIONS = Link("Generations", "generations")
PROGRAMS = Link("Programs", "programs/index")
CODE = Link("Drivers and firmware", "code/index")
MODELS = Link("Models", "models/index")
OTHERS = Link("Other files", "others")

_ROWS_PER_PAGE = 1000
_EVIDENCE = {
    "hardware": "Its effect was measured on a chip",
    "observed": "It was read from a real binary, or follows a known parameter in real compiler output",
    "documented": "A public source says so, and it was not checked here",
    "inferred": "An analysis proposes it",
}


def home_page(catalog: Catalog, chips: Sequence[Chip]) -> Page:
    rows: list[tuple[Text, ...]] = []
    for link in (PROGRAMS, MODELS, CODE, OTHERS):
        counts = Counter(sample.synthetic for sample in samples_under(catalog, link))
        rows.append((link, counts[False], counts[True]))
    failures = len(catalog.select("errors", "1"))
    blocks = [
        Paragraph("What one knowledge base knows of the Apple Neural Engine, and how each thing is known."),
        *section("Chips", coverage(catalog, chips), Paragraph([GENERATIONS, " compares them field by field."])),
        *section(
            "Samples",
            Table(("", "Real", "Synthetic"), rows),
            Paragraph([Link(counted(failures, "failure"), OTHERS.page), " left gaps."]) if failures else None,
            intro="Synthetic samples are made up. They are labelled, and count for nothing on a chip's pages.",
        ),
        *section("Evidence", Table(("Level", "Meaning"), [(evidence(k), text) for k, text in _EVIDENCE.items()])),
    ]
    return Page(HOME.page, "The Apple Neural Engine", blocks)


def samples_under(catalog: Catalog, link: Link) -> list[Sample]:
    """Real ones first."""
    folder = posixpath.dirname(link.page)
    own = [s for s in catalog.samples.values() if posixpath.dirname(s.page or "") == folder]
    return sorted(own, key=lambda sample: (sample.synthetic, sample.generation))


def program_list(catalog: Catalog) -> Iterator[Page]:
    tasks = _by_image(catalog, "programs", "max(tasks)")
    work = grouped(catalog.select("operations", "DISTINCT image, kind, function, activation"), "image")
    lone = _by_image(catalog, "operations", "iif(count(*) = 1, expression, NULL)")
    tables = grouped(catalog.select("lookup_tables", "DISTINCT image, function"), "image")
    times = _by_image(catalog, "program_costs", "max(time_us)")
    findings = _by_image(catalog, "lints", f"nullif(sum({FROM_VERIFIER}), 0)")

    def cells(image: str) -> tuple[Text, ...]:
        kinds = joined(sorted(set(map(name_of_work, work[image]))), most=6)
        functions = joined((row["function"] for row in tables[image]), most=4)
        what: Text = Code(str(lone[image])) if lone.get(image) else kinds
        return tasks.get(image), times.get(image), findings.get(image), what, functions

    return _list(catalog, PROGRAMS, ("Tasks", "Estimated µs", "Verifier's findings", "Work", "Tables"), cells)


def code_list(catalog: Catalog) -> Iterator[Page]:
    counts = [_by_image(catalog, view, "count(*)") for view in ("functions", "mmio_registers", "commands")]
    return _list(catalog, CODE, ("Functions", "Registers", "Commands"), lambda image: [c.get(image) for c in counts])


def model_list(catalog: Catalog) -> Iterator[Page]:
    counts = [
        _by_image(catalog, "models", "max(layers)"),
        _by_image(catalog, "models", "max(parameters)"),
        _by_image(catalog, "model_risks", "count(DISTINCT risk || layer)"),
    ]
    columns = ("Layers", "Parameters", "Risks")
    return _list(catalog, MODELS, columns, lambda image: [count.get(image) for count in counts])


def other_list(catalog: Catalog) -> Iterator[Page]:
    errors = catalog.select("errors", rest="ORDER BY path, plugin")
    names = short_names(row["path"] for row in errors)
    rows = [(names[row["path"]], row["plugin"], without_folders(row["message"])) for row in errors[:_ROWS_PER_PAGE]]
    more = Paragraph(["The view ", Code("errors"), " has the rest."]) if len(errors) > len(rows) else None
    pages = _list(catalog, OTHERS, ("SHA-256",), lambda image: [Code(catalog.samples[image].sha256)])
    first = next(pages)
    yield first._replace(blocks=[*first.blocks, *section("Failures", Table(("File", "Plugin", "Cause"), rows), more)])
    yield from pages


def _by_image(catalog: Catalog, view: str, aggregate: str) -> dict[str, Text]:
    return {row["image"]: row["n"] for row in catalog.select(view, f"image, {aggregate} AS n", "GROUP BY image")}


def _list(
    catalog: Catalog, own: Link, columns: Sequence[str], cells: Callable[[str], Sequence[Text]]
) -> Iterator[Page]:
    parts = list(chunks(samples_under(catalog, own), _ROWS_PER_PAGE))
    links = [Link(str(number + 1), own.page + (f"-{number + 1}" if number > 0 else "")) for number in range(len(parts))]
    if not parts:
        yield Page(own.page, own.text, [Paragraph("There are no samples of this kind.")])
    for link, part in zip(links, parts, strict=True):
        rows = [
            (s.labelled, None if s.kind == "model" else catalog.chip_link(s.generation), s.format, *cells(s.image))
            for s in part
        ]
        pager = Paragraph(["Page ", *joined((one.text if one is link else one for one in links), " ")])
        table = Table(("File", "Generation", "Format", *columns), rows)
        hits = [own_hit(sample) for sample in part if not sample.page]
        yield Page(link.page, own.text, [pager, table] if len(parts) > 1 else [table], hits=hits)
