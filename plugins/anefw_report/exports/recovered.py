"""The code images of a request, and the registers that were found in each."""

from collections import defaultdict
from typing import Any, NamedTuple

from anefw import ExportRequest, UsageError
from anefw_report.exports.register_maps import Block, Dimension, Known, MapField, MapRegister

UNNAMED = "reg_"
"""A register that no spec names is called this, and its offset."""
_MOST_FUNCTIONS = 4


class Code(NamedTuple):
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


def code_images(request: ExportRequest) -> list[Code]:
    found = [
        Code(row["image"], row["sha256"], (row["path"] or "unnamed").rpartition("/")[2], bool(row["synthetic"]))
        for row in request.select("images", kind="code")
    ]
    by_image = {code.image: code for code in sorted(found, reverse=True)}
    return sorted(by_image.values(), key=lambda code: (code.name, code.image))


def named_drivers(request: ExportRequest) -> dict[Code, list[Block]]:
    """The register maps of the images that the user named. A request that names none must name a generation."""
    if not request.images:
        if request.generation is None:
            raise UsageError("give --generation for a chip's spec, or --image for a driver's registers")
        return {}
    maps = {code: devices(request, code.image) for code in code_images(request)}
    maps = {
        code: blocks
        for code, blocks in maps.items()
        if blocks or any(request.select("command_fields", image=code.image))
    }
    if not maps:
        raise UsageError(
            "no registers were found in what --image names; "
            "`anefw query not-analysed` and the view `mmio_candidates` may say why"
        )
    return maps


def devices(request: ExportRequest, image: str) -> list[Block]:
    """A block for each. Its `doc` is the name that the knowledge base has for the device."""
    fields: dict[tuple[str, int], list[MapField]] = defaultdict(list)
    for row in sorted(request.select("mmio_fields", image=image), key=lambda row: row["lsb"]):
        msb, lsb = row["msb"], row["lsb"]
        name = row["name"] or (f"bit_{lsb}" if msb == lsb else f"bits_{msb}_{lsb}")
        field = MapField(name, lsb, msb - lsb + 1, Known(row["evidence"]), ", ".join(row["uses"]))
        fields[row["device"], row["offset"]].append(field)
    registers: dict[str, list[MapRegister]] = defaultdict(list)
    bases: dict[str, int] = {}
    for row in sorted(request.select("mmio_registers", image=image), key=lambda row: (row["device"], row["offset"])):
        registers[row["device"]].append(_register(row, fields[row["device"], row["offset"]]))
        if row["address"] is not None:
            bases[row["device"]] = row["address"] - row["offset"]
    return [
        Block(f"dev{number}", members, device, bases.get(device))
        for number, (device, members) in enumerate(registers.items())
    ]


def _register(row: dict[str, Any], fields: list[MapField]) -> MapRegister:
    functions = row["functions"]
    facts = [
        f"{row['access']}, {row['width']} bytes",
        row["basis"] and f"basis: {', '.join(row['basis'])}",
        row["polled"] and "polled",
        row["from_table"] and "the offset is from a table, and may hold for one chip only",
        row["values_written"] and f"written with {', '.join(row['values_written'])}",
        functions and f"used by {', '.join(functions[:_MOST_FUNCTIONS])}{', ...' * (len(functions) > _MOST_FUNCTIONS)}",
    ]
    unnamed = f"{UNNAMED}{row['offset']:x}".replace("-", "minus_")
    return MapRegister(
        (row["name"] or unnamed).replace("[]", ""),
        row["offset"],
        Known(row["evidence"]),
        "; ".join(filter(None, facts)),
        fields,
        [Dimension(*pair) for pair in zip(row["counts"], row["strides"], strict=True)][::-1],
        row["width"],
    )
