"""The code images of a request, and the registers that were found in each."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

from anefw import ExportRequest, UsageError
from anefw.code import Note, NoteKey, Notes, note_source, notes_in
from anefw_report.exports.register_maps import Block, Dimension, Known, MapField, MapRegister

_BESIDE_REGISTERS = ("commands", "external_methods", "notes")
"""A header has something to say of an image that has rows in one of these."""
_MOST_FUNCTIONS = 4


class CodeFile(NamedTuple):
    image: str
    sha256: str
    name: str
    """Its file's name, without the folders, which are nobody else's business."""
    synthetic: bool

    def __str__(self) -> str:
        return f"{self.name} ({'synthetic, ' * self.synthetic}SHA-256 {self.sha256})"

    @property
    def stem(self) -> str:
        file, *members = self.name.split("!")
        return "_".join([file.rpartition(".")[0] or file, *members[-1:]])


def code_images(request: ExportRequest) -> list[CodeFile]:
    found = [
        CodeFile(row["image"], row["sha256"], (row["path"] or "unnamed").rpartition("/")[2], bool(row["synthetic"]))
        for row in request.select("images", kind="code")
    ]
    by_image = {code.image: code for code in sorted(found, reverse=True)}
    return sorted(by_image.values(), key=lambda code: (code.name, code.image))


def named_drivers(request: ExportRequest) -> dict[CodeFile, list[Block]]:
    """The register maps of the images that the user named. A request that names none must name a generation."""
    if not request.images:
        if request.generation is None:
            raise UsageError("give --generation for a chip's spec, or --image for a driver's registers")
        return {}
    maps = {code: devices(request, code.image) for code in code_images(request)}
    maps = {
        code: blocks
        for code, blocks in maps.items()
        if blocks or any(row for view in _BESIDE_REGISTERS for row in request.select(view, image=code.image))
    }
    if not maps:
        raise UsageError(
            "no registers were found in what --image names, and no commands; "
            "`anefw query not-analysed` and the view `mmio_candidates` may say why"
        )
    return maps


def noted(note: Note | None) -> list[str]:
    """The user's comment, and where the entry is from."""
    if note is None or not (note.name or note.comment):
        return []
    return [f"{note.comment or 'Named by the user'} ({note_source(note)})"]


def devices(request: ExportRequest, image: str) -> list[Block]:
    """A block for each. Its `doc` is the name that the knowledge base has for the device."""
    select = partial(request.select, image=image)
    notes = notes_in(select)
    fields: dict[tuple[str, int], list[MapField]] = defaultdict(list)
    for row in sorted(select("mmio_fields"), key=lambda row: row["lsb"]):
        fields[row["device"], row["offset"]].append(_field(row, notes))
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in sorted(select("mmio_registers"), key=lambda row: (row["device"], row["offset"])):
        rows[row["device"]].append(row)
    return [
        Block(
            name=own[0].get("device_name") or f"dev{number}",
            registers=[_register(row, fields[device, row["offset"]], notes) for row in own],
            doc=device,
            base=None if own[0]["address"] is None else own[0]["address"] - own[0]["offset"],
            remarks=noted(notes.get(NoteKey("device", device=device))),
        )
        for number, (device, own) in enumerate(rows.items())
    ]


def _field(row: dict[str, Any], notes: Notes) -> MapField:
    msb, lsb = row["msb"], row["lsb"]
    note = notes.get(NoteKey("field", device=row["device"], offset=row["offset"], msb=msb, lsb=lsb))
    name = row["name"] or (f"bit_{lsb}" if msb == lsb else f"bits_{msb}_{lsb}")
    doc = "; ".join(filter(None, (*noted(note), ", ".join(row["uses"]))))
    return MapField(name, lsb, msb - lsb + 1, Known(row["evidence"]), doc)


def _register(row: dict[str, Any], fields: list[MapField], notes: Notes) -> MapRegister:
    functions = row["functions"]
    more = ", ..." if len(functions) > _MOST_FUNCTIONS else ""
    facts = [
        *noted(notes.get(NoteKey("register", device=row["device"], offset=row["offset"]))),
        f"{row['access']}, {row['width']} bytes",
        row["basis"] and f"basis: {', '.join(row['basis'])}",
        row["polled"] and "polled",
        row["from_table"] and "the offset is from a table, and may hold for one chip only",
        row["values_written"] and f"written with {', '.join(row['values_written'])}",
        functions and f"used by {', '.join(functions[:_MOST_FUNCTIONS])}{more}",
    ]
    unnamed = f"reg_{row['offset']:x}".replace("-", "minus_")
    return MapRegister(
        (row["name"] or unnamed).replace("[]", ""),
        row["offset"],
        Known(row["evidence"]),
        "; ".join(filter(None, facts)),
        fields,
        [Dimension(*pair) for pair in zip(row["counts"], row["strides"], strict=True)][::-1],
        row["width"],
    )
