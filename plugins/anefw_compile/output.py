"""Write a program, with the manifest entry and the constants that its format does not hold."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import anefw
from anefw import Environment, ManifestEditor, isa


def save(
    program: isa.Program,
    path: str | PathLike[str],
    parameters: Mapping[str, Any] | None = None,
    *,
    environment: Environment | None = None,
) -> None:
    """As `anefw.save`. A .td or an .ane also gets an entry in its folder's manifest, which marks it as synthetic."""
    manifest = ManifestEditor(Path(path).parent)
    write_files(program, Path(path), parameters or {}, manifest, environment)
    manifest.write()


def write_files(
    program: isa.Program,
    path: Path,
    parameters: Mapping[str, Any],
    manifest: ManifestEditor,
    environment: Environment | None,
) -> None:
    """Write a program and its constants, and add its entry to a manifest that the caller then writes."""
    if path.suffix.lower() == ".hwx" and not manifest.lists(path.name) and not program.layer_names:
        anefw.save(program, path, environment=environment)
        return
    entry: dict[str, Any] = {"file": path.name, "generation": program.spec.generation, "synthetic": True}
    if parameters:
        entry["parameters"] = dict(parameters)
    constants = None
    if path.suffix.lower() == ".td":
        for buffer in program.buffers:
            if buffer.data is None:
                entry["scratch"] = {"slot": buffer.slot, "size": buffer.size}
            else:
                constants, entry["constants"] = buffer.data, {"file": f"{path.stem}.const", "slot": buffer.slot}
        entry["tensors"] = [_describe(tensor) for tensor in program.tensors]
    for task, name in enumerate(program.layer_names):
        if name:
            entry.setdefault("layers", {}).setdefault(name, []).append(task)
    entry["source"] = "compiled by anefw; not run on a chip"
    manifest.check(entry)
    with anefw.writing_together():
        anefw.save(program, path, environment=environment)
        if constants:
            # The user did not name this file, so it is ours only if the manifest gives it to this program.
            is_ours = manifest.uses(path.name, entry["constants"]["file"])
            anefw.write_file(path.with_suffix(".const"), constants, kind=b"" if is_ours else None)
    manifest.add(entry)


def _describe(tensor: isa.Tensor) -> dict[str, Any]:
    sizes = {"shape": list(tensor.shape), "strides": list(tensor.strides)}
    return {"name": tensor.name, "slot": tensor.slot, "direction": tensor.direction} | sizes
