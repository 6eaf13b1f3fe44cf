"""Write a program, with the manifest entry and the constants that its format does not hold."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import anefw
from anefw import Environment, isa
from anefw_compile.manifest import ManifestText

NOT_RUN = "compiled by anefw; not run on a chip"


def save(
    program: isa.Program,
    path: str | PathLike[str],
    parameters: Mapping[str, Any] | None = None,
    *,
    environment: Environment | None = None,
) -> None:
    """As `anefw.save`. A .td or an .ane also gets an entry in its folder's manifest, which marks it as synthetic."""
    path = Path(path)
    if path.suffix.lower() == ".hwx" and not ManifestText.lists(path):
        anefw.save(program, path, environment=environment)
        return
    entry: dict[str, Any] = {"file": path.name, "generation": program.spec.generation, "synthetic": True}
    if parameters:
        entry["parameters"] = dict(parameters)
    files: dict[Path, bytes] = {}
    if path.suffix.lower() == ".td":
        for buffer in program.buffers:
            if buffer.data is None:
                entry["scratch"] = {"slot": buffer.slot, "size": buffer.size}
            else:
                files[path.with_suffix(".const")] = buffer.data
                entry["constants"] = {"file": path.with_suffix(".const").name, "slot": buffer.slot}
        entry["tensors"] = [_describe(tensor) for tensor in program.tensors]
    # Whatever may be refused is worked out before anything is written.
    manifest = ManifestText(path.parent)
    text = manifest.with_entry(entry | {"source": NOT_RUN})
    anefw.save(program, path, environment=environment)
    for companion, data in files.items():
        companion.write_bytes(data)
    manifest.write(text)


def _describe(tensor: isa.Tensor) -> dict[str, Any]:
    sizes = {"shape": list(tensor.shape), "strides": list(tensor.strides)}
    return {"name": tensor.name, "slot": tensor.slot, "direction": tensor.direction} | sizes
