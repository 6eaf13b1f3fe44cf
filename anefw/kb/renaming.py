"""Put the user's names into findings that are stored already, so that a rename repeats no analysis.

A row that gets a name keeps what the analysis gave it in the hidden column `_as_found`. So a name can be taken back,
and analyzers that build on the row see the same whatever it is called.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from anefw.code import UserNames
from anefw.kb.tables import AS_FOUND, FindingTable, Row, table_for
from anefw.model.commands import Command
from anefw.model.functions import Function
from anefw.model.messages import CommandField
from anefw.model.notes import Note, NoteEffect, Notes

_OF_IMAGE = "run IN (SELECT id FROM _runs WHERE image = :image)"


def names_from(notes: Notes, found: Callable[[FindingTable], Iterable[Row]]) -> UserNames:
    """`found` gives an image's rows of a table, as the analysis gave them."""

    def findings(kind: Any) -> list[Any]:
        return list(map(table_for(kind).from_row, found(table_for(kind))))

    return UserNames(notes, findings(Function), findings(Command), findings(CommandField))


def rename_stored(connection: sqlite3.Connection, image: str, tables: Sequence[FindingTable]) -> list[Note]:
    """Make an image's rows in these tables agree with its stored notes. Return the notes that nothing used."""

    def found(table: FindingTable) -> list[Row]:
        return [table.as_found(row) for _, *row in stored(table)] if table in tables else []

    def stored(table: FindingTable) -> list[Row]:
        select = f'SELECT rowid, {table.stored_columns} FROM "{table.name}" WHERE {_OF_IMAGE} ORDER BY rowid'
        return connection.execute(select, {"image": image}).fetchall()

    notes = Notes(tuple(map(table_for(Note).from_row, found(table_for(Note)))))  # type: ignore[arg-type]
    names = names_from(notes, found)
    for table in tables:
        if table.holds_names:
            assignments = ", ".join(f'"{name}" = ?' for name in (*table.column_names, AS_FOUND))
            changed = (
                (*new, rowid) for rowid, *old in stored(table) if (new := _with_names(table, old, names)) != tuple(old)
            )
            connection.executemany(f'UPDATE "{table.name}" SET {assignments} WHERE rowid = ?', changed)
    return names.unused(map(table_for(NoteEffect).from_row, found(table_for(NoteEffect))))  # type: ignore[arg-type]


def _with_names(table: FindingTable, stored: Sequence[Any], names: UserNames) -> Row:
    found = table.as_found(stored)
    renamed = table.renamed(found, names)
    if renamed is found:
        return (*found, None)
    replaced = {name: old for name, old, new in zip(table.column_names, found, renamed, strict=True) if old != new}
    return (*renamed, json.dumps(replaced) if replaced else None)
