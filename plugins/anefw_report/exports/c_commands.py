"""The ids of an image's commands and selectors, and the addresses that the user has named, as C definitions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from anefw.code import NoteKey, Notes, Select, note_source
from anefw_report.exports.c_text import comment, define, number
from anefw_report.exports.names import Names, identifier
from anefw_report.exports.recovered import noted

Row = Mapping[str, Any]
Key = tuple[int, int]
"""A command's dispatcher and id."""


def command_names(commands: Sequence[Row], prefix: str, names: Names) -> dict[Key, str]:
    """A name that would stand for two ids has its dispatcher's in front, and so has a number among several dispatchers.

    Two dispatchers that give one name the same id share its definition.
    """
    ids = defaultdict(set)
    for row in commands:
        ids[row["name"]].add(row["id"])
    has_several = len({row["dispatcher"] for row in commands}) > 1
    wanted: dict[Key, tuple[str, int]] = {}
    for row in commands:
        is_unclear = has_several and (not row["name"] or len(ids[row["name"]]) > 1)
        start = identifier(prefix, row["dispatcher_name"]) if is_unclear else prefix
        wanted[row["dispatcher"], row["id"]] = identifier(start, row["name"] or f"command_{row['id']:x}"), row["id"]
    distinct = list(dict.fromkeys(wanted.values()))
    given = dict(zip(distinct, names.take_all(name for name, _ in distinct), strict=True))
    return {key: given[name] for key, name in wanted.items()}


def command_ids(commands: Sequence[Row], given: Mapping[Key, str], notes: Notes) -> Iterator[str]:
    dispatchers: dict[int, list[Row]] = defaultdict(list)
    for row in commands:
        dispatchers[row["dispatcher"]].append(row)
    defined = set()
    for dispatcher, own in dispatchers.items():
        heading = f"The commands of {own[0]['dispatcher_name']}; {own[0]['evidence']}, basis: {own[0]['basis']}."
        yield from ("\n", *comment(heading, *noted(notes.get(NoteKey("dispatcher", dispatcher)))))
        for row in own:
            name = given[dispatcher, row["id"]]
            if remarks := noted(notes.get(NoteKey("command", dispatcher, id=row["id"]))):
                yield from comment(*remarks)
            if name in defined:
                yield from comment(f"{name} is as above.")
            else:
                yield define(name, number(row["id"]), row["handler_name"] or "")
            defined.add(name)


def selectors(select: Select, prefix: str, names: Names) -> Iterator[str]:
    tables: dict[int, list[Row]] = defaultdict(list)
    for row in select("external_methods"):
        tables[row["method_table"]].append(row)
    for table, own in tables.items():
        yield from ("\n", *comment(f"The selectors of the user client's table at {table:#x}; {own[0]['evidence']}."))
        given = names.take_all(identifier(prefix, "selector", row["handler_name"]) for row in own)
        yield from (define(name, str(row["selector"])) for name, row in zip(given, own, strict=True))


def named_addresses(notes: Notes, prefix: str, names: Names) -> Iterator[str]:
    described = (note for note in notes if note.kind in ("function", "data") and (note.name or note.comment))
    for position, note in enumerate(described):
        if not position:
            yield from ("\n", *comment("The functions and data of the notes, at the addresses that anefw loads them."))
        ending = "It never returns." if note.no_return else None
        if remarks := [text for text in (note.comment, note.prototype, ending) if text]:
            yield from comment(*remarks)
        name = names.take(identifier(prefix, note.kind, note.name or f"{note.address:x}"))
        yield define(name, number(note.address or 0), note_source(note))
