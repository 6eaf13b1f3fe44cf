"""The page of a program."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from anefw_report.site.blocks import (
    Block,
    Code,
    Facts,
    Link,
    Page,
    Paragraph,
    Table,
    Text,
    counted,
    evidence,
    hexadecimal,
    joined,
    number_text,
    section,
)
from anefw_report.site.catalog import Catalog, Row, Sample, grouped
from anefw_report.site.figures.charts import Heat, curve_chart, heat_map, occupancy_chart, roofline_chart
from anefw_report.site.pages.layers import Layers
from anefw_report.site.pages.sample import doubts, identity, own_hit
from anefw_report.site.pages.tasks import Tasks
from anefw_report.site.pages.verifier import FROM_VERIFIER, verdict, verifier_findings, verifier_section

_MOST_CURVES = 24
_MOST_PAGES = 200


def program_pages(catalog: Catalog, sample: Sample, parent: Link) -> Iterator[Page]:
    assert sample.page
    tensors = catalog.about(sample, "tensors", "direction, slot")
    layers = Layers(catalog, sample)
    tasks = Tasks(catalog, sample, tensors, layers)
    findings = verifier_findings(catalog, sample)
    occupancy = list(catalog.stream_about(sample, "l2_occupancy", "task, bytes, top", "ORDER BY task"))
    blocks = [
        *identity(catalog, sample, _summary(catalog, sample, findings)),
        *verifier_section(findings, tasks),
        *layers.costliest(tasks.link),
        *layers.sections(tasks.link),
        *section("Tensors", _tensors(tensors)),
        *tasks.sections(),
        *_memory(catalog, sample),
        *section("L2 occupancy", occupancy_chart(tasks.count, occupancy) if occupancy else None),
        *section("Lookup tables", *_tables(catalog, sample, tasks)),
        *_cost(catalog, sample, tasks),
        *section(
            "Unknown bits", _unknown_bits(catalog, sample, tasks), intro="It sets these bits, and no field names them."
        ),
        *doubts(catalog, sample, FROM_VERIFIER),
        *tasks.directory(),
    ]
    hit = own_hit(sample, *tasks.functions, *(row["name"] for row in tensors))
    yield Page(sample.page, sample.name, blocks, [parent], [hit, *layers.hits()], catalog.chip_names(sample.generation))
    yield from tasks.pages([parent, Link(sample.name, sample.page)])


def _summary(catalog: Catalog, sample: Sample, findings: list[Row]) -> dict[str, Text]:
    facts: dict[str, Text] = {}
    for row in catalog.about(sample, "programs"):
        facts |= {"Tasks": row["tasks"], "Compiler": row["compiler"]}
        facts["Set bits that have a name"] = f"{row['named_set_bits']:,} of {row['set_bits']:,}"
        facts["Verifier"] = verdict(catalog, sample, findings)
    for row in catalog.about(sample, "program_costs"):
        if row["time_us"] is not None:
            facts["Estimated time"] = f"{number_text(row['time_us'])} µs on the {row['chip']}"
    for row in catalog.about(sample, "emulations"):
        ran: Text = [f"ran on seed {row['seed']}; the output's SHA-256 is ", Code(str(row["output_sha256"]))]
        facts["Emulator"] = ran if row["ran"] else f"did not run it: {row['detail']}"
    if "Tasks" in facts:
        facts["Tasks, memory and cost"] = [evidence("inferred"), " from its registers and constants, not measured"]
    return facts


def _tensors(tensors: Sequence[Row]) -> Table:
    rows = [
        (
            Code(row["name"]),
            row["direction"],
            row["slot"],
            row["dtype"],
            "x".join(str(row[axis]) for axis in "nchw"),
            ", ".join(map(str, json.loads(row["strides"]))),
            row["size"],
            evidence(row["evidence"]),
        )
        for row in tensors
    ]
    return Table(("Name", "Direction", "Slot", "Type", "N, C, H, W", "Strides", "Bytes", "Evidence"), rows)


def _unknown_bits(catalog: Catalog, sample: Sample, tasks: Tasks) -> Table:
    rows = []
    for view, unnamed in (("unnamed_header_bits", "header byte"), ("unnamed_bits", "register")):
        for row in catalog.about(sample, view, "address"):
            bits = [bit for bit in range(32) if row["ever_set"] >> bit & 1]
            by_task = defaultdict(list)
            for bit, task in zip_longest(bits, json.loads(row.get("first_tasks") or "[]")):
                by_task[task].append(bit)
            name = Code(row["register"] or f"{unnamed} {row['address']:#x}")
            rows += [(name, joined(own), None if task is None else tasks.link(task)) for task, own in by_task.items()]
    return Table(("Register", "Bits", "First set by"), rows)


def _memory(catalog: Catalog, sample: Sample) -> list[Block]:
    usage = catalog.about(sample, "buffer_usage", "slot IS NULL, slot")
    runs, buffers = grouped(catalog.about(sample, "page_runs"), "slot"), []
    for row in usage:
        if own := [(run["first_page"], run["pages"], run["reads"] + run["writes"]) for run in runs[row["slot"]]]:
            buffers.append(Heat(row["buffer"], -(-(row["size"] or 0) // row["page_size"]), own))
    columns = ("size", "bytes_read", "bytes_written", "padding", "pages", "reuse")
    rows = [(Code(row["buffer"]), *(row[column] for column in columns)) for row in usage]
    table = Table(("Buffer", "Bytes", "Read", "Written", "Padding", "Pages touched", "Reads of each byte"), rows)
    intro = f"A use is one operand of one task. Pages have {usage[0]['page_size']:,} bytes." if usage else None
    addressed = catalog.about(sample, "address_pages", "accesses DESC, page")[:_MOST_PAGES]
    busiest = Table(("Page", "Accesses"), [(hexadecimal(row["page"]), row["accesses"]) for row in addressed])
    return [
        *section("Pages", heat_map(buffers) if buffers else None, table, intro=intro),
        *section("Busiest pages", busiest),
    ]


def _tables(catalog: Catalog, sample: Sample, tasks: Tasks) -> Iterator[Block | None]:
    curves = {row["table_sha256"]: row for row in catalog.about(sample, "table_curves")}
    tables = grouped(catalog.about(sample, "lookup_tables", "task"), "table_sha256")
    for digest, uses in list(tables.items())[:_MOST_CURVES]:
        first = uses[0]
        yield Facts(
            {
                "Function": first["function"],
                "Worst error": first["worst_error"] and f"{first['worst_error']:.2g}, at {first['worst_input']:g}",
                "Used by": joined((tasks.link(row["task"]) for row in uses), most=10),
                "SHA-256": Code(digest),
            }
        )
        if curve := curves.get(digest):
            results = json.loads(curve["results"])
            yield curve_chart(first["function"], curve["first_input"], curve["last_input"], results)
    if len(tables) > _MOST_CURVES:
        yield Paragraph([f"{len(tables) - _MOST_CURVES:,} more tables are in the view ", Code("lookup_tables"), "."])


def _cost(catalog: Catalog, sample: Sample, tasks: Tasks) -> list[Block]:
    if not (totals := catalog.about(sample, "program_costs")):
        return []
    total = totals[0]
    time = "unknown: a task is not understood" if total["unknown_tasks"] else "unknown: the chip has no figures"
    if total["time_us"] is not None:
        launch = number_text(total["launch_us"])
        time = f"{number_text(total['time_us'])} µs with a launch of {launch} µs, bound by {total['bound']}"
    counts = {"Multiply-adds": total["macs"], "Bytes moved": total["bytes_moved"]}
    if unknown := total["unknown_tasks"]:
        rest = f"and those of {counted(unknown, 'task')} not understood"
        counts = {name: "unknown" if unknown == total["tasks"] else f"{n:,}, {rest}" for name, n in counts.items()}
    system = {"System": total["system"]} if total.get("system") else {}
    facts = {"Chip": total["chip"], **system, **counts}
    costs = catalog.stream_about(sample, "task_costs", "task, flops, bytes_moved, time_us, bound", "ORDER BY task")
    roofline = roofline_chart(total, costs)
    key = "Each dot is a task, as the cost model estimates it. The solid roof is for tensors, the dashed for weights."
    advice = [
        (None if row["task"] is None else tasks.link(row["task"]), row["tasks"], row["message"])
        for row in catalog.about(sample, "cost_advice", "rule, task")
    ]
    return section(
        "Cost",
        Facts(facts | {"Estimated time": time}),
        *((roofline, Paragraph(key)) if roofline else ()),
        Table(("First at", "Tasks", "Advice"), advice),
    )
