"""What the verifier found in a program."""

import re

from anefw_report.site.blocks import Block, Code, Paragraph, Table, Tag, Text, counted, evidence, section
from anefw_report.site.catalog import Catalog, Row, Sample
from anefw_report.site.pages.sample import first_rows
from anefw_report.site.pages.tasks import Tasks

_MOST_FINDINGS = 100
_FIRST_VERIFYING_VERSION = 4
"""Of the analyzer `decode`. With an earlier one, having no findings means nothing."""
FROM_VERIFIER = "(plugin = 'decode' AND location LIKE 'task %')"
"""The condition on `lints`. Their other rows are about the file, or come from other analyses."""


def verifier_findings(catalog: Catalog, sample: Sample) -> list[Row]:
    rest = f"AND {FROM_VERIFIER} ORDER BY CAST(substr(location, length('task ')) AS INTEGER), rule"
    return list(catalog.stream_about(sample, "lints", "rule, location, message, evidence", rest))


def verdict(catalog: Catalog, sample: Sample, findings: list[Row]) -> Text:
    if findings:
        return Tag(counted(len(findings), "finding"), "varies")
    runs = catalog.stream_about(sample, "runs", "version", "AND analyzer = 'decode'")
    if any(int(run["version"]) >= _FIRST_VERIFYING_VERSION for run in runs):
        return "no finding"
    return "has not run: analyse the file again"


def verifier_section(findings: list[Row], tasks: Tasks) -> list[Block]:
    if not findings:
        return []
    rows = []
    for row in findings:
        numbered = re.fullmatch(r"task (\d+)", row["location"])
        place = tasks.link(int(numbered[1])) if numbered else row["location"]
        layer = tasks.layer(int(numbered[1])) if numbered else None
        rows.append((place, layer, Code(row["rule"]), row["message"], evidence(row["evidence"])))
    table = Table(("Task", "Layer", "Rule", "Finding", "Evidence"), rows, stacks=True)
    intro = Paragraph("On a chip, this program may hang or give wrong results, even if it is right in the emulator.")
    return section("Verifier", intro, *first_rows(table, _MOST_FINDINGS, "lints"))
