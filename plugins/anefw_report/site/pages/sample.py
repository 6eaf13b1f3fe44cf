"""What the pages of programs and of code have in common."""

from collections import Counter
from collections.abc import Iterable

from anefw_report.site.blocks import Block, Code, Facts, Hit, Paragraph, Table, Tag, Text, section
from anefw_report.site.catalog import Catalog, Row, Sample, without_folders


def identity(catalog: Catalog, sample: Sample, more: dict[str, Text]) -> list[Block]:
    source = f", from its {sample.generation_source}" if sample.generation_source else None
    facts: dict[str, Text] = {
        "Generation": None if sample.kind == "model" else [catalog.chip_link(sample.generation), source],
        "File": f"{sample.format}, {sample.size:,} bytes",
        "SHA-256": Code(sample.sha256),
    }
    return [*synthetic_warning(sample), Facts(facts | more)]


def synthetic_warning(sample: Sample) -> list[Block]:
    warning = Paragraph([Tag("synthetic", "synthetic"), " This sample is made up. It says nothing about a real chip."])
    return [warning] if sample.synthetic else []


def first_rows(table: Table, most: int, view: str) -> list[Block]:
    """A table that is cut short says so, and where the rest is."""
    if len(table.rows) <= most:
        return [table]
    more = Paragraph([f"{len(table.rows) - most:,} more are in the view ", Code(view), "."])
    return [table._replace(rows=table.rows[:most], anchors=table.anchors[:most]), more]


def doubts(catalog: Catalog, sample: Sample, shown_elsewhere: str = "0") -> list[Block]:
    """A rule that many tasks break takes one row. `shown_elsewhere` is a condition on `lints`."""
    rows: list[tuple[Text, ...]] = [
        (Code(row["analyzer"]), None, 1, ["failed: ", without_folders(row["error"])])
        for row in catalog.about(sample, "runs", "analyzer")
        if row["error"]
    ]
    lints = catalog.stream_about(sample, "lints", "rule, location, message", f"AND NOT {shown_elsewhere}")
    for rule, times, first in _tally(lints, "rule"):
        rows.append((Code(rule), first["location"], times, first["message"]))
    hazards = catalog.stream_about(sample, "emulation_hazards", "kind, message", "ORDER BY task")
    for kind, times, first in _tally(hazards, "kind"):
        rows.append((Code(kind), None, times, first["message"]))
    return section("Doubts", Table(("What", "First at", "Times", "The first"), rows, stacks=True))


def _tally(rows: Iterable[Row], column: str) -> list[tuple[str, int, Row]]:
    """Each value of the column, with how many rows have it, and the first of those."""
    times, firsts = Counter[str](), dict[str, Row]()
    for row in rows:
        times[row[column]] += 1
        firsts.setdefault(row[column], row)
    return [(value, times[value], firsts[value]) for value in sorted(times)]


def described(sample: Sample) -> str:
    return f"the synthetic {sample.name}" if sample.synthetic else sample.name


def own_hit(sample: Sample, *words: str) -> Hit:
    generation = [] if sample.generation == "unknown" else [sample.generation.upper()]
    synthetic = ["synthetic"] if sample.synthetic else []
    return Hit(sample.name, " ".join((*generation, *synthetic, sample.kind, *words, sample.sha256)))
