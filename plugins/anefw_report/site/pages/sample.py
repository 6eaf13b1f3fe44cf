"""What the pages of programs and of code have in common."""

from collections import Counter
from collections.abc import Iterable

from anefw_report.site.blocks import Block, Code, Facts, Hit, Paragraph, Table, Tag, Text, section
from anefw_report.site.catalog import Catalog, Row, Sample, without_folders


def identity(catalog: Catalog, sample: Sample, more: dict[str, Text]) -> list[Block]:
    source = f", from its {sample.generation_source}" if sample.generation_source else None
    facts: dict[str, Text] = {
        "Generation": [catalog.chip_link(sample.generation), source],
        "File": f"{sample.format}, {sample.size:,} bytes",
        "SHA-256": Code(sample.sha256),
    }
    return [*synthetic_warning(sample), Facts(facts | more)]


def synthetic_warning(sample: Sample) -> list[Block]:
    warning = Paragraph([Tag("synthetic", "synthetic"), " This sample is made up. It says nothing about a real chip."])
    return [warning] if sample.synthetic else []


def doubts(catalog: Catalog, sample: Sample) -> list[Block]:
    """A rule that many tasks break takes one row."""
    rows: list[tuple[Text, ...]] = [
        (Code(row["analyzer"]), None, 1, ["failed: ", without_folders(row["error"])])
        for row in catalog.about(sample, "runs", "analyzer")
        if row["error"]
    ]
    for rule, times, first in _tally(catalog.stream_about(sample, "lints", "rule, location, message"), "rule"):
        rows.append((Code(rule), first["location"], times, first["message"]))
    hazards = catalog.stream_about(sample, "emulation_hazards", "kind, message", "ORDER BY task")
    for kind, times, first in _tally(hazards, "kind"):
        rows.append((Code(kind), None, times, first["message"]))
    for cause, times, first in _tally(catalog.about(sample, "analysis_gaps", "address"), "cause"):
        rows.append((Code(cause), first["function"], times, first["detail"]))
    return section("Doubts and gaps", Table(("What", "First at", "Times", "The first"), rows))


def _tally(rows: Iterable[Row], column: str) -> list[tuple[str, int, Row]]:
    """Each value of the column, with how many rows have it, and the first of those."""
    times, firsts = Counter[str](), dict[str, Row]()
    for row in rows:
        times[row[column]] += 1
        firsts.setdefault(row[column], row)
    return [(value, times[value], firsts[value]) for value in sorted(times)]


def own_hit(sample: Sample, *words: str) -> Hit:
    synthetic = "synthetic " * sample.synthetic
    return Hit(sample.name, " ".join((f"{sample.generation.upper()} {synthetic}{sample.kind}", *words, sample.sha256)))
