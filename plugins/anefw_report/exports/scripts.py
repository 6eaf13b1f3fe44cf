"""Scripts for disassemblers: the marks of each image as data, between the shared code and one tool's calls."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any

from anefw import ExportRequest, UsageError
from anefw.cli import printable
from anefw.code import Select, code_comments, notes_in
from anefw_report.exports.recovered import CodeFile, code_images

# Jython refuses a string of 32,768 characters, and a module whose code passes 64 KiB, as a large literal's would.
_LONGEST_STRING = 30_000
_LONGEST_TEXT = 2_000
_LONGEST_NAME = 500
_COLLECTIONS = """
    SELECT DISTINCT parent.sha256 FROM images entry JOIN images parent ON parent.image = entry.parent_image
    WHERE entry.image = :image AND parent.format = 'fileset' ORDER BY 1"""


def script(tool: str, request: ExportRequest) -> Iterator[str]:
    images = code_images(request)
    records = [record for code in images for record in _records(request, code, is_sole=len(images) == 1)]
    if not records:
        which = "in what --image names" if request.images else f"in any code of {request.generation or 'any chip'}"
        raise UsageError(f"no function names, commands or registers were found {which}; `anefw analyze` finds them")
    template = files(__package__).joinpath(f"{tool}.py.in").read_text(encoding="ascii")
    before, after = template.split("# The shared part goes here.\n")
    yield from (before, "MARKS = [\n", *_strings(records), "]\n\n\n")
    yield from (files(__package__).joinpath("apply.py.in").read_text(encoding="ascii"), after)


def _records(request: ExportRequest, code: CodeFile, is_sole: bool) -> Iterator[list[Any]]:
    select = partial(request.select, image=code.image)
    notes = notes_in(select)
    marks: dict[int, list[list[Any]]] = defaultdict(list)
    for address, name in _function_names(select).items():
        marks[address].append(["name", _name(name)])
    for address, note in notes.by_address("data").items():
        if note.name:
            marks[address].append(["label", _name(note.name)])
    for address, note in notes.by_address("function").items():
        if note.prototype or note.no_return is not None:
            marks[address].append(["declaration", note.prototype and _text(note.prototype), note.no_return])
    for address, comments in code_comments(select).items():
        marks[address] += (["comment", _text(text)] for text in comments)
    if not marks:
        return
    # The file offsets of a kernel collection's entry are those of the whole, which is also what gets opened.
    hashes = [row["sha256"] for row in request.rows(_COLLECTIONS, image=code.image)] or [code.sha256]
    yield ["image", _text(code.name), code.sha256, hashes, is_sole and bool(request.images)]
    addresses = sorted(marks)
    for section in select("sections"):
        start = section["address"]
        inside = addresses[bisect_left(addresses, start) : bisect_left(addresses, start + section["size"])]
        if inside:
            yield ["section", _text(section["name"]), section["file_offset"], section["size"]]
        yield from ([kind, address - start, *values] for address in inside for kind, *values in marks.pop(address, ()))
    # An import lies in no section, and each tool gives it an address of its own.
    for symbol in select("symbols", kind="import"):
        if symbol["address"] in marks:
            yield ["import", _text(symbol["name"])]
            yield from ([kind, 0, *values] for kind, *values in marks[symbol["address"]])


def _function_names(select: Select) -> dict[int, str]:
    """A nameless handler is named after its command, unless several commands share it."""
    suggested: dict[int, set[str]] = defaultdict(set)
    for row in select("commands"):
        if row["handler"] is not None and row["dispatch"] != "inline":
            suggested[row["handler"]].add("handle_" + (row["name"] or f"command_{row['id']:x}"))
    for row in select("external_methods"):
        suggested[row["handler"]].add(f"handle_selector_{row['selector']}")
    names = {address: min(found) for address, found in suggested.items() if len(found) == 1}
    return names | {row["address"]: row["name"] for row in select("functions") if row["named_by"]}


def _name(name: str) -> str:
    return re.sub("[^A-Za-z0-9_.$]", "_", name)[:_LONGEST_NAME]


def _text(text: str) -> str:
    """ASCII, since Python 2 prints nothing else. Ghidra would make a link or a command of `{@...}` in a comment."""
    plain = printable(text).encode("ascii", "backslashreplace").decode().replace("{@", "{ @")
    return plain if len(plain) <= _LONGEST_TEXT else plain[:_LONGEST_TEXT] + "..."


def _strings(records: Iterable[list[Any]]) -> Iterator[str]:
    """Raw strings with a JSON list on each line. No line holds the quote that would end one."""
    yield "r'''\n"
    length = 0
    for record in records:
        line = json.dumps(record).replace("'", "\\u0027") + "\n"
        if length + len(line) > _LONGEST_STRING:
            yield "''', r'''\n"
            length = 0
        length += len(line)
        yield line
    yield "'''\n"
