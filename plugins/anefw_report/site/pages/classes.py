"""The C++ classes of a firmware or a driver."""

import json

from anefw_report.site.blocks import Code, Folded, Hit, Lines, Link, Table, Text, counted, hexadecimal, joined
from anefw_report.site.catalog import Catalog, Sample, grouped
from anefw_report.site.pages.functions import Functions

_MOST_UNFOLDED = 6


def class_table(catalog: Catalog, sample: Sample, functions: Functions, hits: list[Hit]) -> Table:
    classes = catalog.about(sample, "classes", "name, vtable")
    entries = grouped(catalog.about(sample, "vtable_entries", "object_offset, slot"), "class")
    anchors = [f"class-{position}" for position in range(len(classes))]
    links = {row["name"]: Link(row["name"], sample.page or "", at) for row, at in zip(classes, anchors, strict=True)}
    rows: list[tuple[Text, ...]] = []
    for row, anchor in zip(classes, anchors, strict=True):
        methods: list[Text] = [
            [f"{entry['slot']}: ", functions.link(entry["target"], entry["target_name"])]
            for entry in entries.get(row["name"], ())
            if entry["target"] is not None or entry["target_name"]
        ]
        rows.append(
            (
                Code(row["name"]),
                joined(links.get(name, Code(name)) for name in json.loads(row["parents"] or "[]")),
                row["size"],
                hexadecimal(row["vtable"]),
                _listed(methods),
                row["found_by"],
            )
        )
        vtable = "" if row["vtable"] is None else f" with its vtable at {row['vtable']:#x}"
        hits.append(Hit(row["name"], f"class{vtable} in {sample.name}", anchor))
    return Table(
        ("Class", "Derives from", "Bytes", "Vtable", "Methods, by slot", "Found by"), rows, anchors, stacks=True
    )


def _listed(methods: list[Text]) -> Text:
    if len(methods) > _MOST_UNFOLDED:
        return Folded(counted(len(methods), "method"), Lines(methods))
    return Lines(methods) if methods else None
