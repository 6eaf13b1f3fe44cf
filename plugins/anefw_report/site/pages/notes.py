"""What the user's notes say of a firmware or a driver."""

from collections.abc import Iterator
from pathlib import PurePath

from anefw.code import NoteKey
from anefw_report.site.blocks import Block, Code, Hit, Lines, Paragraph, Table, Text
from anefw_report.site.catalog import Catalog, Row, Sample


def user_notes(catalog: Catalog, sample: Sample, hits: list[Hit]) -> Iterator[Block]:
    # An entry for an import is stored for each of its addresses.
    entries = {_about(row): row for row in catalog.about(sample, "notes", "line")}
    if not entries:
        return
    rows = list(entries.values())
    effects = {row["about"]: row["effect"] for row in catalog.about(sample, "note_effects")}
    anchors = [f"note-{position}" for position in range(len(rows))]
    yield Paragraph(["From ", Code(PurePath(rows[0]["file"]).name), ". The names on this page follow them."])
    cells = [
        (_about(row), row["name"] and Code(row["name"]), _says(row), effects.get(_about(row)), _source(row))
        for row in rows
    ]
    yield Table(("About", "Name", "Says", "Effect", "Source"), cells, anchors, stacks=True)
    for row, anchor in zip(rows, anchors, strict=True):
        if row["name"] and row["kind"] in ("function", "data", "device"):
            hits.append(Hit(row["name"], f"{_about(row)} in {sample.name}: {row['comment'] or ''}", anchor))


def _about(row: Row) -> str:
    return NoteKey(*(row[column] for column in NoteKey._fields)).words(row["import_name"])


def _says(row: Row) -> Text:
    lines: list[Text] = [Code(row[column]) for column in ("prototype", "accessor") if row[column]]
    if row["verdict"]:
        lines.append(f"{row['verdict']}ed")
    if row["no_return"] is not None:
        lines.append("never returns" if row["no_return"] else "returns")
    if row["same_as"]:
        lines.append([f"at {row['same_as_offset']:#x} in ", Code(row["same_as"])])
    if row["comment"]:
        lines.append(row["comment"])
    return Lines(lines) if lines else None


def _source(row: Row) -> str:
    return f"line {row['line']}: {row['source']}" if row["source"] else f"line {row['line']}"
