"""What the analysis of a firmware or a driver only guesses, and what it left out."""

import json
from collections.abc import Iterator

from anefw_report.site.blocks import Block, Code, Heading, Lines, Paragraph, Table, counted, hexadecimal, joined
from anefw_report.site.catalog import Catalog, Sample
from anefw_report.site.pages.functions import Functions
from anefw_report.site.pages.sample import first_rows

_MOST_GAPS = 500
_MOST_CANDIDATES = 100


def candidates(catalog: Catalog, sample: Sample, functions: Functions) -> Iterator[Block]:
    if bases := catalog.about(sample, "mmio_candidates", "rank"):
        rows = [
            (
                Code(row["device"]),
                row["rank"],
                joined(map(Code, json.loads(row["offsets"])), most=6),
                joined(map(functions.named, json.loads(row["functions"])), most=3),
                Lines(json.loads(row["reasons"])),
            )
            for row in bases
        ]
        yield Heading("Possible devices", level=3)
        table = Table(("Base", "Rank", "Offsets", "Used by", "Reasons"), rows, stacks=True)
        yield from first_rows(table, _MOST_CANDIDATES, "mmio_candidates")
    if switches := catalog.about(sample, "dispatcher_candidates", "rank"):
        cells = [
            (functions.link(row["address"], row["function"]), row["rank"], row["ids"], row["first_ids"], row["reasons"])
            for row in switches
        ]
        yield Heading("Possible dispatchers", level=3)
        table = Table(("Function", "Rank", "Ids", "The lowest", "Reasons"), cells, stacks=True)
        yield from first_rows(table, _MOST_CANDIDATES, "dispatcher_candidates")


def omissions(catalog: Catalog, sample: Sample, functions: Functions) -> Iterator[Block]:
    if catalog.about(sample, "mmio_registers"):
        yield Paragraph(
            "A register that this code never uses is not here, and its code does not say what a register means."
        )
    rest = "AND origin = 'symbolic' AND (offset IS NULL OR device IS NULL OR base_offset IS NULL)"
    if unplaced := list(catalog.stream_about(sample, "mmio_accesses", "DISTINCT address, function", rest)):
        users = joined(map(functions.named, dict.fromkeys(row["function"] for row in unplaced)), most=8)
        count = counted(len(unplaced), "instruction")
        yield Paragraph([f"The register of {count} depends on the caller or on run time. They are in ", users])
    if gaps := catalog.about(sample, "analysis_gaps", "cause, address"):
        yield Paragraph(f"The analysis has {counted(len(gaps), 'gap')}. Registers and commands there may be missing.")
        rows = [
            (functions.named(row["function"]), hexadecimal(row["address"]), row["cause"], row["size"], row["detail"])
            for row in gaps
        ]
        yield from first_rows(
            Table(("In", "At", "Cause", "Bytes", "Detail"), rows, stacks=True), _MOST_GAPS, "analysis_gaps"
        )
