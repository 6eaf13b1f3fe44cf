"""What the pages of programs and of code have in common."""

from anefw_report.site.blocks import Block, Code, Facts, Hit, Paragraph, Table, Tag, Text, section
from anefw_report.site.catalog import Catalog, Sample, grouped, without_folders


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
    for rule, own in sorted(grouped(catalog.about(sample, "lints"), "rule").items()):
        rows.append((Code(rule), own[0]["location"], len(own), own[0]["message"]))
    for kind, own in sorted(grouped(catalog.about(sample, "emulation_hazards", "task"), "kind").items()):
        rows.append((Code(kind), None, len(own), own[0]["message"]))
    for cause, own in sorted(grouped(catalog.about(sample, "analysis_gaps", "address"), "cause").items()):
        rows.append((Code(cause), own[0]["function"], len(own), ["not analysed: ", own[0]["detail"]]))
    return section("Doubts and gaps", Table(("What", "First at", "Times", "The first"), rows))


def own_hit(sample: Sample, *words: str) -> Hit:
    synthetic = "synthetic " * sample.synthetic
    return Hit(sample.name, " ".join((f"{sample.generation.upper()} {synthetic}{sample.kind}", *words, sample.sha256)))
