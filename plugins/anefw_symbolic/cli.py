"""`notes`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from anefw.cli import (
    INPUT_FILE,
    base_option,
    format_option,
    generation_option,
    note,
    other_database_option,
    print_rows,
    with_environment,
)
from anefw.code import Note


@click.command()
@click.argument("file", type=INPUT_FILE, help="A driver or a firmware.")
@click.option("--from", "old", type=INPUT_FILE, metavar="OLD", help="Another version, with symbols or notes.")
@generation_option
@base_option
@other_database_option("Keep the findings that the comparison needs here, and use those that it has.")
@format_option("table", "json", "csv")
@with_environment
def notes(file: Path, old: Path | None, output_format: str, **settings: Any) -> None:
    """Start or check a file's notes, or carry them over from another version.

    With --from, it adds to FILE's notes what OLD's symbols and notes say, and lists what it could not place. It never
    replaces what is there.
    """
    from anefw import notes_path
    from anefw_symbolic.carry import Unplaced, carry_notes, open_notes

    if old is None:
        path = notes_path(file, settings["environment"].specs)
        existed = path.exists()
        counts = _counts(open_notes(file, **settings))
        if counts or output_format != "table":
            print_rows(["kind", "entries"], counts.items(), output_format)
        note(f"{path.name} has no mistakes{'' if counts else ', and no entries'}" if existed else f"wrote {path.name}")
        return
    carried = carry_notes(file, old, progress=True, **settings)
    if carried.unplaced or output_format != "table":
        print_rows(Unplaced._fields, carried.unplaced, output_format)
    kinds = ", ".join(f"{kind} {count}" for kind, count in _counts(carried.added).items())
    added = f"{len(carried.added)} added ({kinds})" if kinds else "nothing to add"
    note(f"{carried.path.name}: {added}; {len(carried.unplaced)} not placed")


def _counts(entries: Iterable[Note]) -> Counter[str]:
    return Counter(entry.kind.replace("_", " ") for entry in entries)
