"""What a disassembler should show at each address of one image."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from typing import Any, NamedTuple

from anefw import ExportRequest
from anefw_report.exports.recovered import UNNAMED, devices

Row = dict[str, Any]


class Marks(NamedTuple):
    names: dict[int, str]
    comments: dict[int, list[str]]


def marks(request: ExportRequest, image: str) -> Marks:
    functions = [row for row in request.select("functions", image=image) if row["named_by"]]
    names = {row["address"]: row["name"] for row in functions}
    comments = [
        (row["address"], f"a string suggests the name {row['name']} (inferred)")
        for row in functions
        if row["named_by"] == "string"
    ]
    suggested: dict[int, set[str]] = defaultdict(set)
    for address, name, comment in (*_commands(request, image), *_external_methods(request, image)):
        comments.append((address, comment))
        if name:
            suggested[address].add(name)
    # A handler that several commands share is named after none of them.
    names = {address: min(found) for address, found in suggested.items() if len(found) == 1} | names
    by_address: dict[int, list[str]] = defaultdict(list)
    for address, comment in dict.fromkeys((*comments, *_registers(request, image))):
        by_address[address].append(comment)
    return Marks(names, by_address)


def _commands(request: ExportRequest, image: str) -> Iterator[tuple[int, str | None, str]]:
    for row in request.select("commands", image=image):
        command = " ".join(filter(None, (f"command {row['id']:#x}", row["name"], f"({row['evidence']})")))
        yield row["dispatcher"], None, f"dispatches commands ({_how_known(row)})"
        yield row["arm"], None, command
        if row["handler"] is not None and row["dispatch"] != "inline":
            yield row["handler"], "handle_" + (row["name"] or f"command_{row['id']:x}"), f"handles {command}"


def _external_methods(request: ExportRequest, image: str) -> Iterator[tuple[int, str | None, str]]:
    for row in request.select("external_methods", image=image):
        needs = f", which needs {row['entitlement']}" if row["entitlement"] else ""
        comment = f"handles selector {row['selector']}{needs} ({row['evidence']})"
        yield row["handler"], f"handle_selector_{row['selector']}", comment


def _registers(request: ExportRequest, image: str) -> Iterator[tuple[int, str]]:
    known: dict[tuple[str | None, int], str] = {}
    for block in devices(request, image):
        # An absolute address is one place, whichever page an access takes for its base.
        device, base = (block.doc, 0) if block.base is None else (None, block.base)
        for register in (one for one in block.registers if not one.name.startswith(UNNAMED)):
            known |= {(device, base + address): register.name for _, address in register.elements()}
    for view, describe in (("mmio_accesses", _access), ("mmio_calls", _access), ("mmio_polls", _poll)):
        for row in request.select(view, image=image, origin="symbolic"):
            yield row["address"], f"{describe(row, _place(row, known))} ({_how_known(row)})"


def _how_known(row: Row) -> str:
    return f"{row['evidence']}, basis: {row['basis']}" if row.get("basis") else str(row["evidence"])


def _place(row: Row, known: dict[tuple[str | None, int], str]) -> str:
    offset, name = row["offset"], row.get("register")
    if offset is None:
        offsets = (*row.get("table_offsets", ()), *row.get("candidate_offsets", ()))
        return f"{row['base']} + {' or '.join(map(hex, offsets)) or '?'}"
    if row["base_address"] is not None:
        place, name = hex(row["base_address"] + offset), name or known.get((None, row["base_address"] + offset))
    else:
        place = f"{row['base']} + {offset:#x}"
        if row["base_offset"] is not None and not row["has_added_offset"]:
            name = name or known.get((row["device"], row["base_offset"] + offset))
    place += "".join(f" + {stride:#x} * {index}" for stride, index in zip(row["strides"][::-1], cycle("ijk")))
    return f"{name} at {place}" if name else place


def _access(row: Row, place: str) -> str:
    effects = {"value": "value", "sets": "bits_set", "clears": "bits_cleared", "replaces": "bits_replaced"}
    details = [
        f"{word} {row[column]:#x}"
        for word, column in (effects | {"tests": "bits_tested"}).items()
        if row[column] or (column == "value" and row[column] is not None)
    ]
    return ", ".join([f"{row['direction']}s {place}", f"{row['width']} bytes", *details])


def _poll(row: Row, place: str) -> str:
    mask, value = ("?" if row[column] is None else hex(row[column]) for column in ("mask", "value"))
    return f"polls {place} until (register & {mask}) {row['comparison']} {value}"
