"""manifest.yaml: what the bytes of the files beside it cannot say. See docs/formats.md."""

import math
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from anefw.document import DocumentError, Place, Problem, read_document
from anefw.errors import UsageError
from anefw.files.locator import Listing
from anefw.isa.memory import Buffer, Tensor, can_share_slot, make_tensor
from anefw.model.images import Hints
from anefw.spec import Specs, common_datapath
from anefw.spec.library import GENERATION_NAME
from anefw.text import parse_integer

MANIFEST_NAMES = ("manifest.yaml", "manifest.yml")


def read_parameter(node: Any) -> Any:
    if isinstance(node, list) and all(isinstance(item, str) for item in node):
        return [read_parameter(item) for item in node]
    if not isinstance(node, str):
        raise ValueError("a parameter is a single value, or a list of them")
    if getattr(node, "quoted", False) or re.fullmatch(r"0[0-9]+", node):
        return str(node)
    if node.lower() in ("true", "false"):
        return node.lower() == "true"
    if re.fullmatch(r"[+-]?(0[xX][0-9a-fA-F]+|[0-9]+)", node):
        return parse_integer(node)
    with suppress(ValueError):
        if math.isfinite(float(node)):
            return float(node)
    return str(node)


@dataclass(kw_only=True, eq=False, repr=False)
class _Constants:
    place: Place
    file: str
    slot: int


@dataclass(kw_only=True, eq=False, repr=False)
class _Scratch:
    slot: int
    size: int


@dataclass(kw_only=True, eq=False, repr=False)
class _Tensor:
    place: Place
    name: str
    slot: int
    direction: Literal["in", "out"]
    shape: tuple[int, ...]
    strides: tuple[int, ...] = ()
    dtype: str = "fp16"
    offset: int = 0


@dataclass(kw_only=True, eq=False, repr=False)
class _Entry:
    place: Place
    file: str
    format: str | None = None
    generation: str | None = None
    base: int | None = None
    synthetic: bool | None = None
    constants: tuple[_Constants, ...] = ()
    scratch: tuple[_Scratch, ...] = ()
    tensors: tuple[_Tensor, ...] = ()
    parameters: dict[str, Annotated[Any, read_parameter]] = field(default_factory=dict)
    layers: dict[str, tuple[int, ...]] = field(default_factory=dict)
    weights: str | None = None
    notes: str | None = None
    host: str | None = None
    computes: str = ""
    source: str = ""


@dataclass(kw_only=True, eq=False, repr=False)
class _ManifestFile:
    place: Place
    generation: str | None = None
    synthetic: bool = False
    images: tuple[_Entry, ...] = ()


class Manifest(NamedTuple):
    unlisted: Listing
    """What holds for the other files of its folder."""
    listings: dict[Path, Listing]
    companions: set[Path]
    """Files that belong to an entry, and the manifest itself. They are not images."""


def find_manifest(folder: Path) -> Path | None:
    spellings = (
        spelt
        for name in MANIFEST_NAMES
        for spelt in (name, name.capitalize(), name.upper(), name[:8].upper() + name[8:])
    )
    return next((folder / name for name in spellings if os.path.isfile(folder / name)), None)  # noqa: PTH113


def read_manifest(path: Path, specs: Specs) -> Manifest:
    file = read_document(path, _ManifestFile)
    common = _with_generation(Hints(synthetic=file.synthetic), file.generation, specs, file.place)
    manifest = Manifest(Listing(common), {}, {path})
    for entry in file.images:
        target = _inside(path.parent, entry.file, entry.place)
        if target in manifest.listings:
            raise _mistake(entry.place, f"{entry.file} is listed twice")
        constants = tuple((item.slot, _inside(path.parent, item.file, item.place)) for item in entry.constants)
        notes = _inside(path.parent, entry.notes, entry.place) if entry.notes else None
        host = _inside(path.parent, entry.host, entry.place) if entry.host else None
        manifest.listings[target] = Listing(_entry_hints(entry, common, specs), constants, notes=notes, host=host)
        manifest.companions.update(filter(None, [notes, host]))
        manifest.companions.update(companion for _, companion in constants)
        if entry.weights:
            manifest.companions.add(_inside(path.parent, entry.weights, entry.place))
    manifest.companions.difference_update(manifest.listings)
    return manifest


def _entry_hints(entry: _Entry, common: Hints, specs: Specs) -> Hints:
    slots = [item.slot for items in (entry.constants, entry.scratch) for item in items]
    slots += {tensor.slot for tensor in entry.tensors}
    if len(set(slots)) < len(slots) or not all(0 <= slot < 256 for slot in slots):
        raise _mistake(entry.place, "each tensor and buffer needs a slot of its own, from 0 to 255")
    if len({tensor.name for tensor in entry.tensors}) < len(entry.tensors):
        raise _mistake(entry.place, "two tensors have one name")
    if not all(0 <= scratch.size < 1 << 48 for scratch in entry.scratch):
        raise _mistake(entry.place, "the scratch size is impossible")
    if not 0 <= (entry.base or 0) < 1 << 64:
        raise _mistake(entry.place, "the base address does not fit 64 bits")
    hints = _with_generation(common, entry.generation, specs, entry.place)
    tensors = tuple(_tensor(tensor, hints.generation, specs) for tensor in entry.tensors)
    for one, other in pairwise(sorted(tensors, key=lambda tensor: (tensor.slot, tensor.offset))):
        if one.slot == other.slot and not can_share_slot(one, other):
            cause = f"each of {one.name} and {other.name} needs a slot of its own"
            raise _mistake(entry.place, f"{cause}, or else the same direction and an `offset` that keeps them apart")
    return replace(
        hints,
        listed=True,
        format=entry.format and entry.format.lower(),
        base=entry.base,
        synthetic=common.synthetic if entry.synthetic is None else entry.synthetic,
        buffers=tuple(Buffer(scratch.slot, scratch.size) for scratch in entry.scratch),
        tensors=tensors,
        parameters={str(name): value for name, value in entry.parameters.items()},
        layers={str(name): tasks for name, tasks in entry.layers.items()},
    )


def _with_generation(hints: Hints, name: str | None, specs: Specs, place: Place) -> Hints:
    if name is None:
        return hints
    try:
        generation = specs.generation(name)
    except UsageError as error:
        # A manifest may name a chip that nobody has described yet.
        generation = name.lower()
        if not GENERATION_NAME.fullmatch(generation):
            raise _mistake(place, str(error)) from None
    return replace(hints, generation=generation, generation_source="manifest")


def _tensor(entry: _Tensor, generation: str | None, specs: Specs) -> Tensor:
    """Without `strides`, its rows are padded as on its chip, or as on most chips if that has no spec."""
    spec = specs.get(generation) if generation and not entry.strides else None
    datapath = spec.datapath if spec else common_datapath()
    try:
        return make_tensor(
            str(entry.name),
            entry.direction,
            entry.slot,
            entry.shape,
            entry.strides,
            entry.dtype.lower(),
            datapath=datapath,
            offset=entry.offset,
        )
    except ValueError as error:
        raise _mistake(entry.place, str(error)) from None


def _inside(folder: Path, name: str, place: Place) -> Path:
    path = Path(os.path.normpath(folder / name.replace("\\", "/")))
    if (
        "\0" in name
        or folder not in path.parents
        or Path(os.path.realpath(folder)) not in Path(os.path.realpath(path)).parents
    ):
        raise _mistake(place, f"{name!r} is outside the manifest's folder")
    return path


def _mistake(place: Place, message: str) -> DocumentError:
    return DocumentError([Problem(place, message)])
