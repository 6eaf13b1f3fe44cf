"""Scripts for disassemblers: the marks of each image as data, between the shared code and one tool's calls."""

import json
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

from anefw import ExportRequest, UsageError
from anefw.cli import printable
from anefw_report.exports.marks import marks
from anefw_report.exports.recovered import Code, code_images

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


def _records(request: ExportRequest, code: Code, is_sole: bool) -> Iterator[list[Any]]:
    names, comments = marks(request, code.image)
    addresses = sorted({*names, *comments})
    if not addresses:
        return
    # The file offsets of a kernel collection's entry are those of the whole, which is also what gets opened.
    hashes = [row["sha256"] for row in request.rows(_COLLECTIONS, image=code.image)] or [code.sha256]
    yield ["image", _text(code.name), code.sha256, hashes, is_sole and bool(request.images)]
    for section in request.select("sections", image=code.image):
        start = section["address"]
        inside = [address for address in addresses if start <= address < start + section["size"]]
        if inside:
            yield ["section", _text(section["name"]), section["file_offset"], section["size"]]
        for address in inside:
            if address in names:
                yield ["name", address - start, re.sub("[^A-Za-z0-9_.$]", "_", names[address])[:_LONGEST_NAME]]
            yield from (["comment", address - start, _text(text)] for text in comments.get(address, ()))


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
